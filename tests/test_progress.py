from zoo import progress


def test_skipped_work_counts_but_does_not_set_the_pace(monkeypatch):
    now = 0
    monkeypatch.setattr(progress.time, "monotonic", lambda: now)
    with progress.progress("step", 12, "graphs") as bar:
        now = 100
        bar.skip(1)
        now = 102
        bar.advance(1, 64)
        assert bar.status() == "2/12  32 graphs/s  0:00:20 left"
