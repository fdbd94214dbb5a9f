import pandas as pd
import pytest

from tamiz import read_table
from tamiz.io import ReadOptions, read_file
from tamiz.utils.errors import InputError, TamizWarning
from tests.writing import write_columns, write_frame

GENES = "gene,s1,s2,s3\nTP53,1.50,2,NA\nMYC,4,5,6\n"


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "labels.csv").write_text("age,id,kind\n50,s3,b\n40,s1,a\n45,s2,b\n")
    return str(tmp_path / "labels.csv")


@pytest.mark.parametrize("content", [GENES, GENES[4:], GENES[5:]], ids=["named", "blank", "R"])
def test_rows_become_columns_and_labels_follow_their_samples(read, labels, tmp_path, content):
    source = read(content, transpose=True, labels=labels)
    expected = {"TP53": [1.5, 2, -1], "MYC": [4, 5, 6], "age": [40, 45, 50], "kind": list("abb")}
    assert source.frame.fillna({"TP53": -1}).to_dict("list") == expected
    write_columns(source, ["sample", "TP53", "kind"], tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "sample,TP53,kind\ns1,1.50,a\ns2,2,b\ns3,NA,b\n"


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_other_formats_are_transposed_too(tmp_path, labels, suffix):
    table = pd.DataFrame({"gene": ["TP53", "MYC"], "s1": [1.5, 4], "s2": [2, 5], "s3": [3, 6]})
    write_frame(table, tmp_path / f"t.{suffix}")
    X, y = read_table(tmp_path / f"t.{suffix}", transpose=True, labels=labels, ignore="age")
    write_columns(
        read_file(tmp_path / f"t.{suffix}", ReadOptions(transpose=True)),
        ["TP53"],
        tmp_path / "o.parquet",
    )
    assert pd.read_parquet(tmp_path / "o.parquet")["TP53"].tolist() == [1.5, 2, 3]
    assert (X.to_dict("list"), y.tolist()) == ({"TP53": [1.5, 2, 3], "MYC": [4, 5, 6]}, list("abb"))


def test_a_row_of_classes_and_a_repeated_gene(read):
    frame = read(GENES + "MYC,7,8,9\nkind,a,b,b\n", transpose=True).frame
    assert frame.iloc[1].to_dict() == {"TP53": 2, "MYC_column3": 5, "MYC_column4": 8, "kind": "b"}


def test_samples_in_rows_are_joined_by_a_shared_column(read, labels):
    frame = read("x,id\n1,s2\n2,s3\n3,s1\n", labels=labels).frame
    assert frame.to_dict("list") == {"x": [1, 2, 3], "age": [45, 50, 40], "kind": list("bba")}


def test_samples_that_do_not_match_are_named(read, labels):
    with pytest.warns(TamizWarning) as caught:
        frame = read(GENES.replace("s2", "s9"), transpose=True, labels=labels).frame
    assert [str(own.message)[-5:] for own in caught] == ["'s9'.", "'s2'."]
    assert frame["kind"].isna().tolist() == [False, True, False]
    with pytest.raises(InputError, match=r"No sample of the table \('TP53'.*`transpose=True`"):
        read(GENES, labels=labels)
    with open(labels, "a") as file:
        file.write("41,s1,b\n")
    with pytest.raises(InputError, match="more than one row for the sample 's1'"):
        read(GENES, transpose=True, labels=labels)


def test_columns_that_describe_the_genes_are_no_samples(read, labels):
    content = "gene,chr,length,s1,s2,s3\nTP53,7;7,900,1,2,3\nMYC,X,800,4,5,6\n"
    source = read(content, transpose=True, labels=labels, ignore="age")
    assert source.frame.to_dict("list") == {
        "TP53": [1, 2, 3],
        "MYC": [4, 5, 6],
        "kind": list("abb"),
    }
    assert "'chr', 'length'" in source.notes[0]
