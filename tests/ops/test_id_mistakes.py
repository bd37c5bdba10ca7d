"""A mistyped case id is refused with the place of its mistake."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_ops.catalog import load_catalog
from opfarm_ops.id_errors import CaseIdError
from opfarm_ops.named_cases import named_case

X = "rsqrt:float32(x=positive[3])"


def refusal(text):
    with pytest.raises(CaseIdError) as caught:
        named_case(text, load_catalog())
    return caught.value


# The wrong part is marked with « and ».
@pytest.mark.parametrize(
    ("marked", "said"),
    [
        ("«rsqr»:float32(x=positive[3])", "did you mean rsqrt"),
        ("rsqrt:«flaot32»(x=positive[3])", "did you mean float32?"),
        ("rsqrt:«bool»(x=positive[3])", "it has"),
        ("cast:float32:«imt8»(x=normal[3])", "did you mean int8?"),
        ("cast:float32«»(x=normal[3])", "after its dtype"),
        ("rsqrt«(»x=positive[3])", "a colon and a dtype"),
        ("rsqrt:float32«[»3]", "round brackets"),
        ("sum:float32(x=normal[3],«axes»=0)", "did you mean axis?"),
        ("add:float32(x=normal[3]«»)", "needs the argument y"),
        ("add:float32(x=normal[3],«x»=normal[3])", "twice"),
        ("add:float32(x=normal[3],«n»ormal[3])", "needs a name"),
        ("rsqrt:float32(«positive[3]»)", "needs a name"),
        ("rsqrt:float32(x=«postive»[3])", "did you mean positive?"),
        ("rsqrt:float32(x=«positive»)", "needs a shape"),
        ("rsqrt:float32(x=«positive(3)»)", "needs a shape"),
        ("concat:float32(x=[normal[3],«normal»],axis=0)", "needs a shape"),
        ("rsqrt:float32(x=«const[3]»)", "write these values as const("),
        ("rsqrt:float32(x=positive[3,«2.5»])", "whole numbers"),
        ("rsqrt:float32(x=positive[«-1»])", "whole numbers"),
        ("rsqrt:float32(x=positive[3].«stridd»)", "did you mean strided?"),
        ("rsqrt:float32(x=positive[3].«ofset(1)»)", "did you mean offset?"),
        ("add:float32(x=normal[3],y=«normal[3].same_as('z')»)", "another tensor"),
        ("rsqrt:float32(x=positive[3«)»", "did you mean ]?"),
        ("rsqrt:float32«(»x=positive[3]", "never closed"),
        (f"{X}«)»", "closes nothing"),
        (f"{X}«(x=1)»", "one list of arguments"),
        (f"{X}« # mine»", "ends with"),
        (f"{X}.«gard»(x)", "did you mean .grad(x)?"),
        (f"{X}.«grad»", "as .grad(x)"),
        (f"{X}.grad(«z»)", "no gradient for z; it has x"),
        (f"{X}.grad(x,«x»)", "twice"),
        (f"{X}.seed(1).«grad(x)»", ".grad must come before .seed"),
        (f"{X}.raises.«undefined»", "as well as .raises"),
        (f"{X}.«dy(strided)»", "follows `grad`"),
        (f"{X}.seed(«1.5»)", "whole number"),
        (f"{X}.inplace(«y»)", "no tensor argument y"),
        (f"{X}.out(«transpose»)", "did you mean transposed?"),
        ("rsqrt«：»float32(x=positive[3])", "did you mean : in ASCII?"),
        ("add:float32(x=normal[2«，»3],y=normal[3])", "did you mean , in"),
        ("gelu:float32(x=normal[3],approximate=«‘»tanh’)", "did you mean ' in"),
        (f"{X}«\u200b»", "zero width space; remove it"),
        ("mse_loss:float32(x=normal[3],y=normal[3],reduction=«mean»)", "did you mean 'mean'? A"),
        ("einsum:float32(equation=«ij,jk->ik»,x=[normal[2,2]])", "in double quotes"),
        ("sum:float32(x=normal[3],keepdim=«true»)", "did you mean True?"),
        ("gelu:float32(x=normal[3],approximate=«'»tanh)", "never closed"),
        (f"«'»{X}'", "remove the quotes"),
        ("rsqrt:float32«\\»(x=positive[3]\\)", "backslash"),
    ],
)
def test_the_place_of_a_mistake_is_named(marked, said):
    error = refusal(marked.replace("«", "").replace("»", ""))
    assert said in error.problem
    assert error.place.start == marked.index("«")
    assert error.place.stop == marked.index("»") - 1


def test_the_carets_are_under_the_wrong_part():
    assert str(refusal("rsqrt:float32(x=postive[3])")).splitlines() == [
        "unknown values postive; did you mean positive?",
        "  rsqrt:float32(x=postive[3])",
        "                  ^^^^^^^",
    ]


def test_a_long_id_is_shown_around_its_mistake():
    numbers = "1," * 300
    error = refusal(f"add:float32(x=given({numbers})[300],y=nromal[300],z=given({numbers})[300])")
    _, shown, carets = str(error).splitlines()
    assert (shown[:5], shown[-3:], len(shown) < 100) == ("  ...", "...", True)
    assert shown[carets.index("^") : len(carets)] == "nromal"


def test_a_wide_character_takes_two_cells_and_one_column():
    error = refusal("gelu:float32(approximate='近似',x=nromal[3])")
    assert error.column == len("gelu:float32(approximate='近似',x=") + 1
    assert str(error).splitlines()[-1].index("^") == len("  ") + error.column - 1 + len("近似")


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.data())
def test_any_slip_is_either_a_case_or_has_a_place(data):
    text = "add:float32(x=const(-1.5)[2,3].offset(1),y=normal[3]).grad(x,y).dy(strided).seed(7)"
    at, dropped = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 6))
    added = data.draw(st.text("()[]{}.,:=*-+'\"\\ #x1e\0\n。é", max_size=3))
    text = (text[:at] + added + text[at + dropped :]).strip()
    try:
        case, column = named_case(text, load_catalog()), 1
    except CaseIdError as error:
        case, column = None, error.column
    assert 1 <= column <= len(text) + 1
    assert case is None or named_case(case.id, load_catalog()).id == case.id
