from deploy import cost
from stack.processes import ROOT


def test_the_cost_page_shows_what_the_script_works_out():
    assert cost.table() in (ROOT / "docs/cost.md").read_text()
