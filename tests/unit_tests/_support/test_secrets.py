from urllib.parse import quote

import pytest
from langchain_core.tools import tool

import langchain_customeval as ce
from langchain_customeval._support.secrets import Redactor, is_secret_name, redact

HEX = "9f86d081884c7d659a2feaa0c55ad015"
BASE64 = "/JalrXUtnFEMI/K7MDENG+bPxRfiCYz8Qw1LmN0p"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AZURE_OPENAI_KEY", HEX),
        ("AWS_SECRET_ACCESS_KEY", BASE64),
        ("AWS_BEARER_TOKEN_BEDROCK", BASE64),
        ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNN7EXAMPLE"),
        ("OPENAI_API_KEY_2", HEX),
        ("SECRET_KEY_BASE", HEX),
        ("COSMOS_PRIMARY_KEY", BASE64),
        ("GITHUB_PAT", HEX),
        ("slack_token", HEX),
        ("SEARCH_KEY", "550e8400-e29b-41d4-a716-446655440000"),
        ("SIGNING_KEY", "correct-horse-battery-staple"),
        ("DB_PASS", "sunshine"),
        ("PGPASSWORD", "it's \\ mine"),
        ("SSH_PRIVATE_KEY", f"-----BEGIN-----\n{BASE64}\n-----END-----"),
    ],
)
def test_a_secret_variables_value_is_masked_however_it_is_spelled(monkeypatch, name, value):
    monkeypatch.setenv(name, value + "\n")
    assert redact(f"bad {value}.") == "bad [redacted]."
    assert redact(f"/v1/{quote(value, safe='')}/x") == "/v1/[redacted]/x"
    assert redact(repr(ValueError(value))).replace('"', "'") == "ValueError('[redacted]')"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "created_at"),
        ("SORT_KEY", "last_modified_timestamp"),
        ("PARTITION_KEY", "customerId"),
        ("TENANT_KEY", "production"),
        ("S3_KEY", "reports/2024/summary.csv"),
        ("TOKENIZERS_PARALLELISM", "disabled"),
        ("MAX_TOKENS", "10000000"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("OPENAI_API_KEY", "not-needed"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/home/me/account.json"),
        ("KEY_VAULT_NAME", "kv7f3a9prod"),
        ("TIKTOKEN_MODEL", "gpt-4o-mini"),
        ("PWD", "/work/a1b2c3"),
    ],
)
def test_an_ordinary_variables_value_stays(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert redact(f"by {value}") == f"by {value}"


def test_one_of_several_keys_and_a_key_that_starts_another_are_masked(monkeypatch):
    monkeypatch.setenv("SERVICE_KEYS", f"{BASE64}, {HEX}")
    monkeypatch.setenv("OTHER_TOKEN", HEX + "77aa")
    assert redact(f"{BASE64} {HEX} {HEX}77aa") == "[redacted] [redacted] [redacted]"


@pytest.mark.parametrize(
    ("url", "secret"),
    [
        ("postgres://{}@db:5432/shop", "me:hunter2"),
        ("postgres://{}@db/shop?to=a@b.c", "me:p@ss#1"),
        ("amqp://{}@mq/", "me:ab/cd+ef"),
        ("smtp://{}@mail", "me@shop.example:123456"),
        ("redis://{}@cache", ":hunter2"),
        ("https://{}@git.example/a.git", HEX),
        ("401 for 'https://x.example/?a=1&access_token={}'", "short"),
        ("https://x.example/#id_token={}&state=1", HEX),
        ("https://a.blob.example/f?sv=2024&amp;sig={}&amp;sp=r", "a%2Bb%3D"),
        ("https://s3.example/f?X-Amz-Signature={}&X-Amz-Expires=60", HEX),
        ("https://s3.example/f?X-Amz-Security-Token={}", BASE64),
        ("https://s3.example/f?X-Goog-Credential={}", "me%2F2027"),
        ("Max retries exceeded with url: /v1?key={} (Caused by", "abc123"),
        ("(https://x.example/?apiKey={})", "abc"),
        ("https://x.example/?token={}", HEX),
        ("https://x.example/?next=https://y.example/?access_token={}", HEX),
        ("https://fn.example/api?code={}", HEX),
        ("AccountName=shop;AccountKey={};Suffix=net", BASE64 + "=="),
    ],
)
def test_credentials_in_a_url_are_masked_and_the_rest_is_kept(url, secret):
    masked = redact(url.format(secret))
    assert masked == url.format("[redacted]")
    assert redact(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "hf_hub_download failed for a risk-free task-description",
        "https://x.example/?key=created_at&sort_key=name&code=DE&design=modern&max_tokens=100",
        f"https://x.example/?page_token={HEX}&id={HEX}",
        "https://x.example/?api_key={api_key}",
        "http://localhost:8080/users/me@shop.example",
        "http://localhost:8080?email=me@shop.example",
        '{"url":"http://localhost:8080","email":"me@shop.example"}',
        "http://[::1]:80/@me ssh://git@git.example/a.git https://social.example/@me",
        "sorted(rows, key=lambda row: row.token)",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


def test_a_url_is_masked_as_the_name_of_a_field():
    assert Redactor().json({f"https://x.example/?sig={HEX}": [1]}) == {
        "https://x.example/?sig=[redacted]": [1]
    }


def test_an_evaluators_options_are_not_taken_for_secrets():
    assert not any(map(is_secret_name, ["prediction_key", "key", "max_tokens"]))


def test_errors_and_steps_reach_neither_the_store_nor_the_report(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_KEY", HEX)
    monkeypatch.setenv("SORT_KEY", "created_at")

    @tool
    def fetch(url: str, order: str) -> str:
        """Fetch a page."""
        raise RuntimeError(f"401 for {url} with {HEX}")

    def app(_):
        return fetch.invoke(
            {"url": "https://me:hunter2@x.example/?sig=s1gn", "order": "created_at"}
        )

    experiment = ce.evaluate(app, [{"input": "q"}], [ce.is_empty])
    stored = b"".join(file.read_bytes() for file in experiment.store.folder.glob("*.sqlite*"))
    for text in (stored.decode(errors="replace"), experiment.to_html()):
        assert "401 for" in text
        assert not any(secret in text for secret in (HEX, "hunter2", "s1gn"))
    [row] = experiment.rows()
    assert row.trace.steps[0].inputs["order"] == "created_at"


def test_keys_are_masked_by_shape_and_by_value(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "plainwordsecret")
    text = redact(
        "sk-made-up-12345678 plainwordsecret Bearer abcdefgh1 https://u:pw@host task-description"
    )
    assert (
        text == "[redacted] [redacted] Bearer [redacted] https://[redacted]@host task-description"
    )


@pytest.mark.parametrize(
    "key",
    ["ghp_" + "a1B2" * 9, "github_pat_" + "a1B2" * 9, "AKIA" + "A1B2" * 4, "xoxb-1-a1B2c3D4e5"],
)
def test_the_tokens_of_github_aws_and_slack_are_masked(key):
    assert redact(f"Use {key} now.") == "Use [redacted] now."


def test_a_key_that_a_reason_quotes_cut_short_or_in_lower_case_is_masked(monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "Zq81Lm02Xc73Vb64")
    assert redact("Expected 'Zq81Lm02Xc7…', not zq81lm02xc73vb64, nor something…") == (
        "Expected '[redacted]…', not [redacted], nor something…"
    )
