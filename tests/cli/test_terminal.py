from opfarm_cli import terminal
from opfarm_models.messages.pages import FieldError


def test_a_listing_has_one_line_for_each_item(capsys):
    item = FieldError(field="build", message="it is broken\nthe log\ngoes on")
    terminal.listing([item], ["field", "message"], as_json=False)
    assert capsys.readouterr().out.splitlines()[1:] == ["build  it is broken ..."]
