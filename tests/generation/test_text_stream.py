from hypothesis import given
from hypothesis import strategies as st

from tests.support import tiny
from tuneboard.generation.text_stream import TextStream

TOKENIZER = tiny.make_tokenizer()


@given(st.text("ab é你🙂", max_size=20), st.lists(st.text("ab你", min_size=1, max_size=3), max_size=1))
def test_streamed_text_has_whole_characters_and_no_stop_text(text, stops):
    pieces = []
    stream = TextStream(TOKENIZER, stops, pieces.append)
    for token in TOKENIZER(text)["input_ids"]:
        if not stream.met_stop_text:
            stream.add(token)
    stream.finish()
    assert "".join(pieces) == (text.split(stops[0])[0] if stops else text)
