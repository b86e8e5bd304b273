import pytest
from hypothesis import given
from hypothesis import strategies as st

from tuneboard.curation.questions import SeenQuestions, is_supported, mentions_passage, read_pairs

PAIRS = [("Why?", "It is hot."), ("When?", "12")]
AS_JSON = '[{"question": "Why?", "answer": "It is hot."}, {"question": "When?", "answer": "12"}]'
PASSAGE = (
    "The filter of the Aqua pump must be rinsed every 14 days. Its tank holds 1,200 litres. A red lamp shows a "
    "blocked inlet. Three screws hold the lid. 过滤器必须每十天清洗一次。 Фильтр нужно промывать тёплой водой."
)


def test_pairs_are_read_from_untidy_replies():
    replies = [
        AS_JSON,
        f"Sure! Here they are:\n{AS_JSON}\nLet me know [if] that helps.",
        f'A draft:\n```json\n[{{"question": "Hm?", "answer": "Hm."}}]\n```\nBetter:\n```json\n{AS_JSON}\n```',
        "{'pairs': [{'Question': 'Why?', 'Answer': 'It is hot.',}, {question: \"When?\", answer: 12},]}",
        '{"q": "Why?", "a": "It is hot."}\n{"q": "When?", "a": "12"',
        AS_JSON.replace("Why?", "According to the passage, why?").replace("When?", "When, based on the text?"),
        'Here:\n1. {"q": "Why?", "a": "It is hot."}\n2. {"q": "When?", "a": "12"}\nDone.',
        "**Q1:** Why?\n**A1:** It is hot.\n\n2. Question: When?\n   Answer: 12",
        "问题：Why?\n答案：It is hot.\n问题：When?\n答案：12",
    ]
    assert {reply: read_pairs(reply) for reply in replies} == dict.fromkeys(replies, PAIRS)
    assert read_pairs("I cannot help with that.") == read_pairs("[" * 5000) == []


@given(st.lists(st.sampled_from([*'[]{}:,"\\\n', "question", "answer", "Q:", "A:", "1", "```", "null"]), max_size=30))
def test_any_reply_gives_pairs_of_text(pieces):
    assert all(isinstance(text, str) for pair in read_pairs("".join(pieces)) for text in pair)


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [
        ("How often is the filter rinsed?", "You should rinse it every 14 days.", "It must be rinsed every 41 days."),
        ("How much does the tank hold?", "1200 litres", "It holds 1.2 litres."),
        ("What colour is the lamp for a blocked inlet?", "Red.", "The lamp for a blocked inlet is blue."),
        ("How many screws hold the lid?", "3 screws do.", "Four screws hold the lid."),
        ("Which pump has a filter?", "The Aqua pump.", "The Bosch pump's filter is rinsed every 14 days."),
        ("Is the lamp red?", "A red lamp shows a blocked inlet.", "Yes."),
        ("What shows a blocked inlet?", "A red lamp.", "What shows a blocked inlet?"),
        ("过滤器多久清洗一次？", "必须每十天清洗一次。", "过滤器每个月由厂家更换。"),
        ("Чем промывают фильтр?", "Его промывают тёплой водой.", "Его промывают крепким уксусом."),
    ],
)
def test_an_answer_needs_its_passages_words_numbers_and_names(question, right, wrong):
    assert is_supported(question, right, PASSAGE) and not is_supported(question, wrong, PASSAGE)


def test_a_question_is_a_duplicate_in_other_words_but_not_about_another_thing():
    seen = SeenQuestions()
    assert seen.is_new("How often is the Aqua pump's filter rinsed?", "Every 14 days.")
    assert not seen.is_new("how often is the aqua pump’s filter rinsed", "Never.")
    assert not seen.is_new("How often should you rinse the filter of the Aqua pump?", "Every 14 days")
    assert seen.is_new("How often is the Terra pump's filter rinsed?", "Every 14 days.")
    assert mentions_passage("What does the text say?") and not mentions_passage("How is the text editor opened?")
