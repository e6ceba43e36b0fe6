"""Detection of a text file's encoding, and the `encoding` parameter."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.samples import SAMPLES
from tonggraph_nb.io.disk import decode

TEMPLATES = {
    "bif": "network n {}\nvariable A { type discrete [ 2 ] { %s, %s }; }\n",
    "net": 'node A { states = ("%s" "%s"); } potential (A) { data = (0.3 0.7); }',
    "csv": "%s,%s\n0.3,0.7\n",
    "csv_with_parent": "Rain;%s;%s\nfalse;0,3;0,7\n",
    "large": "table 0.5, 0.5;\n" * 20_000 + "%s, %s",
}
NAMES = {
    "cp1252": [
        *["Größe klein", "schön trüb", "Übel gut", "ja März", "süß Füße", "Öl Gas", "été hiver"],
        *["café thé", "à où", "ça cœur", "élevé faible", "sí no", "año niño", "¿Qué? más"],
        *["São não", "blå grøn", "20°C 30°C", "€5 £5", "m² km²"],
    ],
    "cp1251": ["зима лето", "да нет", "Дождь Сухо", "так ні", "Москва other"],
}


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("code_page", NAMES)
def test_code_page_and_utf8_are_detected(template, code_page):
    for names in NAMES[code_page]:
        text = TEMPLATES[template] % tuple(names.split())
        for encoding in (code_page, "utf-8"):
            assert decode(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@given(text=st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff"), min_size=1))
def test_unicode_is_always_decoded(encoding, text):
    assert decode(text.encode(encoding), "a.txt") == text


@pytest.mark.parametrize("name", ["garden.bif", "garden.net", "garden.xmlbif", "garden.xdsl"])
@pytest.mark.parametrize(("encoding", "state"), [("cp1250", "jíl_ř"), ("shift_jis", "粘土")])
def test_encoding_overrides_detection_and_xml_declaration(tmp_path, name, encoding, state):
    (tmp_path / name).write_text((SAMPLES / name).read_text().replace("clay", state), encoding)
    assert tg.read(tmp_path / name, encoding=encoding).get_variable("Soil").states[2] == state


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("utf-8", "a.bif is not text in utf-8"), ("klingon", "'klingon' is not a text encoding")],
)
def test_invalid_encoding_raises_format_error(tmp_path, encoding, cause):
    (tmp_path / "a.bif").write_text("café au lait", "cp1252")
    with pytest.raises(tg.FormatError, match=cause):
        tg.read(tmp_path / "a.bif", encoding=encoding)
