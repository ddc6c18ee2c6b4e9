"""An agent, graded through LangChain's own run_on_dataset, with no account and no key."""

from pathlib import Path

from langchain_classic.smith import RunEvalConfig, run_on_dataset
from support_agent import agent, refund

from langchain_customeval import (
    BlocklistEvaluator,
    ContainsEvaluator,
    LocalClient,
    ToolCallEvaluator,
    is_empty,
    load_dataset,
    load_experiment,
)

client = LocalClient()
if not client.has_dataset(dataset_name="Bike shop"):
    dataset = client.create_dataset("Bike shop")
    rows = load_dataset(Path(__file__).with_name("support.csv"))
    client.create_examples(
        dataset_id=dataset.id,
        inputs=[{"question": row.input, "context": row.context} for row in rows],
        reference_outputs=[{"answer": row.reference} for row in rows],
    )

evaluators = [
    is_empty,
    ContainsEvaluator(),
    BlocklistEvaluator(["damn", "stupid"]),
    ToolCallEvaluator(forbidden=[refund]),
]
results = run_on_dataset(
    client=client,
    dataset_name="Bike shop",
    llm_or_chain_factory=agent,
    evaluation=RunEvalConfig(custom_evaluators=evaluators),
)
print("\n\nThe links above end with this script. `customeval view` shows the same pages later.\n")
print(load_experiment(results["project_name"]))
