from benchmarks.interleaving import table, take_turns


def test_contenders_alternate_and_the_warm_up_is_not_counted():
    order = []
    contenders = {name: lambda name=name: order.append(name) or len(order) for name in "ab"}
    assert take_turns(contenders, rounds=3) == {"a": [3, 6, 7], "b": [4, 5, 8]}
    assert "".join(order) == "ab" + "ab" + "ba" + "ab"


def test_ratios_pair_the_rounds_so_that_drift_cancels():
    printed = table({"ours": [20.0, 200.0, 90.0], "peer": [10.0, 100.0, 30.0]}, "lines/s", ["peer"])
    assert "90.0 (20.0 to 200.0)" in printed
    assert "2.00 (2.00 to 3.00)" in printed
