"""Each form of instruction moves or multiplies the right elements."""


def wrong_counts(printed):
    return dict(line.split(": ") for line in printed.splitlines())


def test_every_form_of_product_is_exact(run):
    counts = wrong_counts(run("tests/device/programs/products.cu"))
    assert list(counts.values()) == ["0 wrong"] * 8, counts


def test_copies_touch_what_they_should_and_nothing_else(run):
    counts = wrong_counts(run("tests/device/programs/copies.cu"))
    assert list(counts.values()) == ["0 wrong"] * 6, counts
