import pytest

from rarecast.pages.wording import in_form_words, percent


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("List it in keep to use it.", "Choose “Always use” to use it."),
        ("set the option delimiter or header_line.", "set “Separator” or “First line”."),
        ("It is one of the entity_columns.", "It has the role “Entity with history”."),
        ("Column 'time_gap' is listed in ignore", "Column 'time_gap' is listed in “Leave out”"),
        ("a row's own id in id_column, as 'x' is", "a row's own id in “Row id”, as 'x' is"),
        ("There is no job 'a'. GET /jobs lists them.", "There is no job 'a'."),
    ],
)
def test_options_take_the_forms_words_and_the_users_text_stays(message, words):
    assert in_form_words(message) == words


def test_nearly_all_is_not_shown_as_all():
    assert list(map(percent, [1.0, 0.9996, 0.125, 0.0, None])) == [
        "100%",
        "99.96%",
        "12.5%",
        "0%",
        "–",
    ]
