import langchain_customeval as ce

ROWS = [{"id": n, "input": n, "reference": "yes"} for n in range(40)]
CHECKS = [ce.ContainsEvaluator(), ce.BlocklistEvaluator(["damn"])]


def rude(inputs):
    return "damn yes"


def polite(inputs):
    return "yes" if inputs["input"] % 2 else "no"


def ranked(**apps):
    experiments = {name: ce.evaluate(app, ROWS, CHECKS) for name, app in apps.items()}
    return ce.rank(experiments, key="contains")


def test_a_leader_that_breaches_a_rule_more_than_a_rival_is_not_the_best():
    swept = ce.sweep({"rude": rude, "polite": polite}, ROWS, CHECKS, key="contains")
    for board in (ranked(rude=rude, polite=polite), swept):
        assert (board.best, board.cheapest, list(board.variants)) == (
            None,
            None,
            ["rude", "polite"],
        )
        assert "breaches the rule blocklist more often than polite" in board.notes[0]
        assert board.variants["rude"].breaches == {"blocklist": 40}


def test_a_best_that_breaches_no_more_than_the_others_has_its_breaches_noted():
    board = ranked(rude=rude, wrong=lambda inputs: "damn")
    assert board.best == "rude"
    assert "rude breaches the rule blocklist on 40 of 40 rows." in board.notes


def test_a_rival_that_only_crashed_is_not_taken_to_keep_a_rule():
    assert ranked(rude=rude, broken=lambda inputs: 1 / 0).best == "rude"


def test_variants_that_keep_the_rules_get_no_note():
    board = ranked(right=lambda inputs: "yes", polite=polite)
    assert (board.best, board.notes) == ("right", [])
