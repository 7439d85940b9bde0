"""`make demo`."""

from examples import cluster


def test_the_demo_finds_the_best_known_cluster_and_draws_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cluster.main(0)
    printed = capsys.readouterr()
    assert "-108.315616 matches" in printed.out and "evaluations" in printed.err
    assert cluster.PICTURE.read_bytes().startswith(b"\x89PNG")
