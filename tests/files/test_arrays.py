import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat
from scipy.sparse import csc_array

from hashkin.files import read_items, source
from tests.files.samples import VECTORS, column, items_in, refusal, save_matlab_hdf5


def npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


@pytest.mark.parametrize("dtype", ["u1", ">f4", "f2", "f8", "i8"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("transpose", [False, True])
def test_any_layout_of_numbers_reads_the_same(tmp_path, monkeypatch, dtype, order, transpose):
    monkeypatch.setattr(source, "BATCH_ROWS", 3)
    vectors = np.arange(35).reshape(7, 5)
    np.save(tmp_path / "x.npy", np.array(vectors.T if transpose else vectors, dtype, order=order))
    items = items_in(tmp_path / "x.npy", transpose=transpose)
    assert column(items, "vector") == vectors.tolist()
    assert column(items, "id") == list("0123456")


def test_one_vector_and_axes_of_length_one_are_understood(tmp_path):
    assert column(items_in(npz(tmp_path, x=np.ones(4))), "vector") == [[1] * 4]
    assert column(items_in(npz(tmp_path, x=np.ones((2, 3, 1, 1)))), "vector") == [[1] * 3] * 2


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([3, -1, 0], [["3"], None, ["0"]]),
        ([3.0, np.nan, -1.0], [["3"], None, None]),
        (["3", "", "-1"], [["3"], None, None]),
        ([b"a", b"", b"b"], [["a"], None, ["b"]]),
        ([[1], [0], [1]], [["1"], ["0"], ["1"]]),
        ([[1, 1], [0, 0], [0, 1]], [["0", "1"], None, ["1"]]),
        ([[1, 0, 0], [1, 0, 1]], [["0", "1"], None, ["1"]]),
        ([["b", "a"], ["", ""], ["-1", ""]], [["b", "a"], None, ["-1"]]),
    ],
)
def test_labels(tmp_path, labels, expected):
    assert column(items_in(npz(tmp_path, vectors=VECTORS, y=labels)), "labels") == expected


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"a": VECTORS, "b": VECTORS}, "among 'a', 'b': name it with --vectors-key"),
        ({"x": VECTORS, "y": [1, 2]}, "pass --transpose"),
        ({"x": VECTORS, "y": [1, 2, 3, 4]}, "there are 3 vectors"),
        ({"x": VECTORS, "y": [1, 2.5, 3]}, "row 1 (counting from 0): the label is 2.5"),
        ({"x": VECTORS, "y": VECTORS}, "only 0 and 1"),
        ({"x": VECTORS, "ids": [1, 2, 2.0**53]}, "row 2 (counting from 0): the id is"),
        ({"x": VECTORS, "ids": ["a", "", "c"]}, "row 1 (counting from 0): the id is empty"),
        ({"x": np.ones((2, 3, 4))}, "shape (2, 3, 4)"),
        ({"x": np.ones((0, 3))}, "no items"),
        ({"x": VECTORS.astype(complex)}, "real numbers"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, arrays, cause):
    assert cause in refusal(npz(tmp_path, **arrays))


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    traps = np.array([Trap()] * 3)
    assert "pickled" in refusal(npz(tmp_path, vectors=VECTORS, labels=traps))
    assert "'extra' not used" in read_items(npz(tmp_path, x=VECTORS, extra=traps)).layout
    assert not (tmp_path / "sprung").exists()


def test_a_flipped_bit_in_an_npz_is_noticed(tmp_path):
    path = npz(tmp_path, vectors=np.ones((3000, 4), np.float32))
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    assert "CRC" in refusal(path)


def test_a_short_npy_is_refused_before_any_row_is_read(tmp_path):
    np.save(path := tmp_path / "x.npy", VECTORS)
    path.write_bytes(path.read_bytes()[:-1])
    assert "needs 152 bytes, and 151 are there" in refusal(path)


@pytest.mark.parametrize(("name", "dtype"), [("x.fvecs", "<f4"), ("x.BVECS", "u1")])
def test_texmex(tmp_path, monkeypatch, name, dtype):
    monkeypatch.setattr(source, "BATCH_ROWS", 2)
    vectors, path = np.arange(12, dtype=dtype).reshape(3, 4), tmp_path / name
    rows = [b"\4\0\0\0" + row.tobytes() for row in vectors]
    path.write_bytes(b"".join(rows))
    assert column(items_in(path), "vector") == vectors.tolist()
    path.write_bytes(b"".join(rows)[:-1])
    assert "cut short" in refusal(path)
    path.write_bytes(rows[0] + rows[1] + b"\5" + rows[2][1:])
    assert "row 2 (counting from 0) has 5 numbers" in refusal(path)


@pytest.mark.parametrize(("distance", "metric"), [("angular", "cosine"), ("euclidean", "l2")])
def test_ann_benchmarks(tmp_path, distance, metric):
    with pytest.importorskip("h5py").File(path := tmp_path / "x.hdf5", "w") as file:
        file.update(train=VECTORS, test=VECTORS[:2], neighbors=np.eye(2), distances=np.eye(2))
        file.attrs["distance"] = distance
    assert read_items(path).metric == metric
    assert column(items_in(path), "vector") == VECTORS.tolist()
    assert len(items_in(path, vectors_key="test")) == 2


@pytest.mark.parametrize("save", [lambda path, **arrays: savemat(path, arrays), save_matlab_hdf5])
def test_matlab_with_an_item_a_column(tmp_path, save):
    save(path := tmp_path / "x.mat", gist=VECTORS.T, gnd=np.array([[1.0, 2.0, 1.0]]))
    assert "--transpose" in refusal(path)
    items = items_in(path, transpose=True)
    assert column(items, "vector") == VECTORS.tolist()
    assert column(items, "labels") == [["1"], ["2"], ["1"]]


def test_matlab_sparse_and_padded_text(tmp_path):
    tags = csc_array([[1.0, 1.0], [0, 0], [0, 1.0]])
    savemat(old := tmp_path / "5.mat", {"X": VECTORS, "Y": tags, "id": ["a", "bcd", "ef"]})
    save_matlab_hdf5(
        new := tmp_path / "73.mat", X=VECTORS, id=np.uint16([*b"a  bcdef "]).reshape(3, 3)
    )
    with pytest.importorskip("h5py").File(new, "r+") as file:
        file["id"].attrs["MATLAB_class"] = np.bytes_("char")
        file.create_group("Y").update(data=tags.data, ir=tags.indices, jc=tags.indptr)
        file["Y"].attrs["MATLAB_sparse"] = 3
    for items in items_in(old), items_in(new):
        assert column(items, "id") == ["a", "bcd", "ef"]
        assert column(items, "labels") == [["0", "1"], None, ["1"]]


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_a_sparse_npz_gives_its_rows(tmp_path, layout):
    rows = [[0, 1.5, 0], [2, 0, 3]]
    sparse.save_npz(tmp_path / "a.npz", sparse.coo_array(np.array(rows)).asformat(layout))
    assert column(items_in(tmp_path / "a.npz"), "vector") == rows
