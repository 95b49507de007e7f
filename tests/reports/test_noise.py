from benchmarks.noise import CASES, failure_rate


def test_noise_rarely_fails_a_harmless_edit_and_rarely_hides_false_accepts():
    assert failure_rate(CASES["A harmless edit"], trials=300) < 0.05
    assert failure_rate(CASES["Three steady false accepts"], trials=300) > 0.95
