import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from colorops.errors import ColoropsError
from colorops.files.pto import format_harmonized_project, get_relative_name, parse_project, read_project

PROJECT = """# hugin project file
p f2 w3000 h1500 v360  k0 E12.5 R0 n"TIFF_m c:LZW r:CROP"
m i0

#-hugin  cropFactor=1
i w300 h240 f0 v40.5 Ra0.3 Eev12.1 Er1.2 Eb0.9 r0 p-1.5e-05 y0 TrX0 b-0.01 Va1 Vb-0.4 Vm5 n"one Eev3 y9.jpg"
i w300 h240 f0 v=0 Ra=0 Eev13 Er1 Eb1 r1 p2 y25 TrX0 b=0 Va=0 Vb=0  Vm5 n"sub/été.jpg"
v Eev1
c n0 N1 x10 y20 X30 Y40 t0
k i0 t0 p"1 2 3 4 5 6"
"""

names = st.text(st.characters(exclude_characters='"\r\n\0', exclude_categories=["Cs"]), min_size=1)
numbers = st.floats(allow_nan=False, allow_infinity=False)


def test_names_and_linked_geometry_are_read():
    first, second = parse_project(PROJECT).images
    assert (first.name, second.name) == ("one Eev3 y9.jpg", "sub/été.jpg")
    assert [first.geometry[key] for key in "wvypa"] == [300, 40.5, 0, -1.5e-5, 0]
    assert [second.geometry[key] for key in "vbypr"] == [40.5, -0.01, 25, 2, 1]


def test_the_copy_changes_only_names_and_photometric_values():
    expected = (
        PROJECT.replace("E12.5", "E0")
        .replace("Ra0.3 Eev12.1 Er1.2 Eb0.9", "Ra0 Eev0 Er1 Eb1")
        .replace("Vb-0.4", "Vb0")
        .replace("Eev13", "Eev0")
        .replace("one Eev3 y9.jpg", r"\1 Er2.tif")
    )
    assert format_harmonized_project(parse_project(PROJECT), [r"\1 Er2.tif", "sub/été.jpg"]).decode() == expected


def test_a_flat_field_is_not_applied_a_second_time():
    assert b" Vm5 " in format_harmonized_project(parse_project('i w1 Vm6 Vf"flat.tif" n"a.jpg"'), ["a.jpg"])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_bom_and_line_endings_are_preserved(tmp_path, start, ending):
    (tmp_path / "a.pto").write_bytes((start + PROJECT[PROJECT.index("i w300") :].replace("\n", ending)).encode())
    project = read_project(tmp_path / "a.pto")
    assert project.images == parse_project(PROJECT).images
    assert format_harmonized_project(project, ["a", "b"]).decode().count(ending) == 5


def test_a_name_that_is_not_utf8_survives(tmp_path):
    (tmp_path / "a.pto").write_bytes(b'i w1 n"caf\xe9.jpg"')
    project = read_project(tmp_path / "a.pto")
    assert os.fsencode(project.images[0].path(tmp_path).name) == b"caf\xe9.jpg"
    assert format_harmonized_project(project, [project.images[0].name]) == b'i w1 n"caf\xe9.jpg"'


def test_names_are_relative_to_the_project(tmp_path):
    assert parse_project(r'i n"sub\a.jpg"').images[0].path(tmp_path) == tmp_path / "sub" / "a.jpg"
    assert get_relative_name(tmp_path / "out", tmp_path / "in" / "a.jpg") == "../in/a.jpg"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no images"),
        ("\n\ni w300", "line 3 names no file"),
        ('i n"cut', "line 1 names no file"),
        ('i v=0 n"a"', "'v=0', which leads to no earlier image"),
        ('i n"a"\ni v=-1 n"b"', "line 2 has the link"),
        ('i v40,5 n"a"', "'v40,5', where v takes a number"),
        ('i y1e999 n"a"', "takes a number"),
        (PROJECT.encode("utf-16-le").decode("latin-1"), "UTF-8"),
    ],
    ids=range(8),
)
def test_damage_is_named(text, message):
    with pytest.raises(ColoropsError, match=message):
        parse_project(text)


@pytest.mark.parametrize("name", ['a".jpg', 'a\ni n"b'])
def test_a_name_cannot_become_a_field_or_a_line(name):
    with pytest.raises(ColoropsError, match="cannot hold the name"):
        format_harmonized_project(parse_project(PROJECT), [name, "b"])


@given(st.lists(st.tuples(names, names, numbers, numbers), min_size=1, max_size=4))
def test_any_name_and_number_round_trip(images):
    project = parse_project("\n".join(f'i w9 y{yaw!r} Eev{ev!r} n"{old}"' for old, _, yaw, ev in images))
    assert [(each.name, each.geometry["y"]) for each in project.images] == [(old, yaw) for old, _, yaw, _ in images]
    copy = parse_project(format_harmonized_project(project, [new for _, new, *_ in images]).decode())
    assert [(each.name, each.geometry["y"]) for each in copy.images] == [(new, yaw) for _, new, yaw, _ in images]


@given(st.integers(0, len(PROJECT)), st.integers(0, 9), st.text('inpvyE"=0.-e \t\n\r\x85#', max_size=8))
def test_an_edited_project_is_refused_or_keeps_its_geometry(start, length, patch):
    project = None
    with suppress(ColoropsError):
        project = parse_project(PROJECT[:start] + patch + PROJECT[start + length :])
    if project:
        new = [f"tile {n}.tif" for n in range(len(project.images))]
        copy = parse_project(format_harmonized_project(project, new).decode())
        assert [each.geometry for each in copy.images] == [each.geometry for each in project.images]
        assert [each.name for each in copy.images] == new


def test_masks_apply_to_their_image_its_stack_or_its_lens():
    lines = ['i v40 y0 S1,9,2,8 n"a"', 'i v=0 y=0 n"b"', 'i v=0 y30 n"c"', 'i v50 y60 n"d"']
    masks = [f'k i{owner} t{kind} p"0 0 {kind}.5 0 -1e1 9"' for owner, kind in ((0, 0), (3, 1), (1, 2), (2, 4))]
    images = parse_project("\n".join(masks[:1] + lines + masks[1:])).images
    assert [[polygon[2] for polygon in image.excluded] for image in images] == [[0.5, 2.5, 4.5], [2.5, 4.5], [4.5], []]
    assert images[3].included == [[0, 0, 1.5, 0, -10, 9]]
    assert [image.crop for image in images[:2]] == [(1, 9, 2, 8), None]
    with pytest.raises(ColoropsError, match="line 5 is not a mask"):
        parse_project("\n".join([*lines, 'k i4 t0 p"0 0 1 0 0 1"']))
