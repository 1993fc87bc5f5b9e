import pytest
from frames import items, save

from interp_jax import InputError, load_data


@pytest.fixture
def read(tmp_path):
    for name, level in [("a.png", 10), ("b é.png", 20), ("sub/c#1.png", 30)]:
        save(tmp_path / name, level)

    def read(text, **settings):
        (tmp_path / "frames.CSV").write_text(text, encoding="utf-8")
        return load_data(tmp_path / "frames.CSV", **settings)

    return read


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("file,t,group\na.png,0.5,007\nb é.png,2,007\nsub/c#1.png,2,NA\n", {}),
        ("a.png\t0.5\t007\nb é.png\t2\t007\nsub/c#1.png\t2\tNA\n", {}),
        (
            "\ufeffMy frames;;\n;;\nObject;File Name;Time\n007;a.png;0,5\n;;\n007;b é.png;2\n"
            "NA;sub\\c#1.png;2\n",
            {},
        ),
        (
            "photo,t,age,plant\na.png,9,0.5,007\nb é.png,9,2,007\nsub/c#1.png,9,2,NA\n",
            {"columns": "photo,age,4"},
        ),
    ],
)
def test_tables_as_people_save_them_give_the_same_items(read, text, settings):
    assert items(read(text, **settings)) == [("007", 0.5, 10), ("007", 2, 20), ("NA", 2, 30)]


def test_dates_are_days_and_the_source_says_so(read):
    data = read("file,date\na.png,31/01/1970\nb é.png,01/02/1970\n")
    assert items(data) == [("all", 30, 10), ("all", 31, 20)]
    assert "days since 1970" in data.source


def test_a_column_such_as_subject_id_names_the_objects_and_the_rest_are_counted(read):
    data = read(
        "file,date,time,subject_id,lens\na.png,1970-01-02,06:00,7,x\nb é.png,1970-01-02,12:00,7,y\n"
    )
    assert items(data) == [("7", 1.25, 10), ("7", 1.5, 20)]
    assert data.left_out == [{"what": "column", "count": 1, "reason": "not used: lens"}]


def test_a_group_in_two_unicode_forms_is_one(read):
    assert len(set(read("file,t,group\na.png,1,Zo\u00eb\nb é.png,2,Zoe\u0308\n").group)) == 1


def test_a_column_of_angles_may_go_round(read):
    rows = "a.png,0\nb é.png,120\nsub/c#1.png,240\n"
    assert read(f"file,angle\n{rows}").period == 360
    assert read(f"file,t\n{rows}").period is None


def test_a_split_column_is_kept_unless_a_split_is_asked_for(read):
    text = "file,t,split\na.png,1,Test\nb é.png,2,val\nsub/c#1.png,3,test\n"
    assert read(text).split.tolist() == ["test", "validation", "test"]
    assert read(text, split_by="paper").split[1] == "validation"
    assert "train" in read(text + "a.png,4,test\n", split_by="view").split


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,t\na.png,1\ngone.png,2\n", "line 3: 'gone.png' is not a file"),
        ("file,t\na.png,1\nb é.png,\n", "line 3: '' is empty"),
        ("file,t,group\na.png,1,x\nb é.png,2,\n", "line 3: .* needs a group"),
        ("file,t,chair\na.png,1,x\nb é.png,1,y\n", "line 3: '1' repeats .*data.columns"),
        ("file,t,pot\n" + "".join(f"a.png,{k},{k % 2}\n" for k in range(6)), "'pot' that may tell"),
        ("file,angle,date\na.png,9,2024-01-01\nb é.png,5,2024-01-02\n", "two times"),
        ("file,t,group\na.png,1,Sofa\nb é.png,2,sofa\n", "set data.id_case"),
        ("file,age\na.png,1\n", "named t or .* it has file, age.*data.columns"),
        ("file,t,split\na.png,1,holdout\n", "line 2: 'holdout' is not train"),
    ],
)
def test_a_bad_table_is_refused_with_the_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
