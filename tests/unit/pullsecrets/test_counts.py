from glowplug.reconcile import metrics

COUNTER = metrics.Metric("test_many_total", "counter", "For this test.")


def test_many_counts_keep_their_labels_and_are_logged_as_one_sum(monkeypatch):
    lines = []
    monkeypatch.setattr(metrics, "log", lambda *_, **fields: lines.append(fields))
    metrics.emit_counts([COUNTER.of(namespace=f"n{n}", name="host") for n in range(100)])
    (line,) = lines
    assert (line["value"], line["labels"]) == (100, {"name": "host"})
    assert 'test_many_total{name="host",namespace="n99"} 1.0\n' in metrics.render()
