from hypothesis import example, given
from hypothesis import strategies as st

from paratope.files.sequences import Tokenizer
from paratope.files.tokens import token_lines


@given(st.lists(st.text("ab ,;\t\x0c\x1f", max_size=12)), st.sampled_from(["", ",", ",;|"]))
@example([f"{n} {n // 2}" for n in range(5000)], "")
def test_the_kernel_packs_as_python_does(both_engines, lines, separators):
    fast = token_lines("".join(f"{line}\n" for line in lines), separators)
    slow = Tokenizer(separators).pack([line for line in lines if line.strip(f" \t{separators}")])
    assert fast.tokens == slow.tokens
    assert (fast.values.tolist(), fast.offsets.tolist()) == (
        slow.values.tolist(),
        slow.offsets.tolist(),
    )
