from pemlife.arguments import argument, column_setting, spelled_as


def test_python_names_are_the_default():
    assert argument("until_h") == "until_h"
    assert argument("until_h", 550.0) == "until_h=550"
    assert argument("gaps", "running") == 'gaps="running"'
    assert column_setting("voltage", "U [mV]") == 'columns={"voltage": "U [mV]"}'


def test_flags_hold_only_inside_their_block():
    with spelled_as({"until_h": "--until", "columns": "--column"}):
        assert argument("until_h", 550) == "--until 550"
        assert column_setting("voltage", "U [mV]") == '--column "voltage=U [mV]"'
    assert argument("until_h") == "until_h"
