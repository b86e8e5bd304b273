from hypothesis import given
from hypothesis import strategies as st

from tests.support import tiny
from tuneboard.generation.text_stream import TextStream

TOKENIZER = tiny.make_tokenizer()


@given(st.text("ab é你🙂", max_size=20))
def test_streamed_text_has_whole_characters(text):
    pieces = []
    stream = TextStream(TOKENIZER, pieces.append)
    for token in TOKENIZER(text)["input_ids"]:
        stream.add(token)
    stream.finish()
    assert "".join(pieces) == text
