import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.documents import fact, write_docx, write_manuals, write_pdf
from tuneboard.compat.settings import to_settings
from tuneboard.config.datasets import find_source
from tuneboard.data.documents.markup import markdown_blocks
from tuneboard.data.documents.passages import Block, estimate_tokens, split_passages
from tuneboard.data.prepare import prepare_data
from tuneboard.data.readers import read_source
from tuneboard.data.records import ReadOptions, Record
from tuneboard.messages import InputError
from tuneboard.objectives import objective_for


def read(path, notices=None, data_version=3, **options):
    source = find_source(str(path), "data", data_version=data_version)
    options = ReadOptions(**{"rows": "text", "data_version": data_version, **options})
    return list(read_source(source, options, notify=([] if notices is None else notices).append))


def texts(path, **options):
    return [item.text for item in read(path, **options) if isinstance(item, Record)]


def test_a_folder_of_documents_is_trained_by_section_and_each_unreadable_file_is_named(home, tiny_model):
    folder = write_manuals(home / "manuals")
    write_pdf(folder / "scan.pdf", [None, None])
    write_pdf(folder / "half.pdf", [None, [(72, 600, fact(99))]])
    write_pdf(folder / "secret.pdf", [[(72, 600, "hidden")]], encrypted=True)
    (folder / "cut.pdf").write_bytes((folder / "a.pdf").read_bytes()[:60])
    (folder / "cut.docx").write_bytes((folder / "b.docx").read_bytes()[:60])
    (folder / "secret.docx").write_bytes(b"\xd0\xcf\x11\xe0" + bytes(600))
    for name in ("empty.md", "slides.pptx", "photo.png", "~$b.docx"):
        (folder / name).touch()
    settings = to_settings({"model_name_or_path": str(tiny_model), "dataset": "manuals", "stage": "pt"})
    data = prepare_data(settings, objective_for(settings).encode)

    records = [data.train.record(index) for index in range(len(data.train))]
    assert sorted(record.text.splitlines()[-1] for record in records) == sorted(map(fact, [*range(15), 99]))
    assert not len(data.held_out)  # test_plan.txt is a document like any other
    assert [(each.text, each.other_columns) for each in records if each.file == "a.pdf"][1] == (
        f"# Pump P1\n\n{fact(1)}",
        {"file": "a.pdf", "page": 2},
    )
    store = data.train.stores[0]
    assert {problem.file: problem.reason.key.removeprefix("documents.") for problem in store.problems()} == {
        **{"scan.pdf": "scanned", "secret.pdf": "encrypted", "cut.pdf": "broken", "cut.docx": "broken"},
        **{"secret.docx": "locked_word", "empty.md": "empty", "slides.pptx": "other_format"},
    }
    assert (store.tally.rows_read, store.tally.rows_kept) == (23, 16)
    said = " ".join(map(str, data.notices))
    assert "secret.pdf is skipped" in said and "half.pdf: these pages" in said and "not read: photo.png." in said
    with pytest.raises(InputError, match="synthesize"):
        read(folder, rows="pairs")


def test_a_pdf_loses_its_running_text_and_keeps_its_tables_code_and_sentences(tmp_path):
    def page(number, *lines):
        return [(72, 760, "Acme pump manual", 8), *lines, (300, 30, f"Page {number} of 3", 8)]

    def row(y, *cells):
        return [(72 + 150 * place, y, cell) for place, cell in enumerate(cells)]

    first = page(
        1,
        (72, 720, "Chapter 1", 18, "bold"),
        (72, 680, "Regular maintenance keeps the pump quiet, and there is no more to the yearly mainte-"),
        (72, 668, "nance than one look at the seals, which the factory delivers with a thin, water-"),
        (72, 656, "proof coat."),
        *(cell for cells in (row(620, "Part", "Torque"), row(604, "Lid bolt", "12 Nm")) for cell in cells),
        (72, 570, "if hot:", 9, "code"),
        (93.6, 559, "stop()", 9, "code"),
        (72, 120, "When the red lamp stays on for longer than a minute, the controller has to be"),
    )
    second = page(2, (72, 690, "replaced."), (72, 660, "Warranty", 10, "bold"), (72, 640, "It lasts 2 years."))
    third = page(3, (72, 720, "Chapter 2", 18, "bold"), (72, 680, "• Drain it."), (72, 668, "• Dry it."))
    assert texts(write_pdf(tmp_path / "manual.pdf", [first, second, third])) == [
        "# Chapter 1\n\nRegular maintenance keeps the pump quiet, and there is no more to the yearly maintenance than "
        "one look at the seals, which the factory delivers with a thin, water-proof coat.\n\n"
        "Part | Torque\nLid bolt | 12 Nm\n\nif hot:\n    stop()\n\n"
        "When the red lamp stays on for longer than a minute, the controller has to be replaced.",
        "## Warranty\n\nIt lasts 2 years.",
        "# Chapter 2\n\n• Drain it.\n• Dry it.",
    ]


def test_word_and_html_become_markdown_without_what_a_site_repeats(tmp_path):
    table = [["Part", "Torque"], ["lid_bolt", "12 Nm"]]
    expected = ["# 安装\n\n先关闭电源 & <b>。\n\n| Part | Torque |\n| --- | --- |\n| lid_bolt | 12 Nm |"]
    word = write_docx(tmp_path / "a.docx", ("Heading1", "安装"), "先关闭电源 & <b>。", table)
    assert texts(word) == expected
    assert "max_unpacked_mb" in str(read(word, unpacked_bytes=100)[0].reason)
    rows = "".join(f"<tr><td>{first}<td>{second}" for first, second in table)
    content = f'<h1>安装</h1><p>先关闭<a href="/x">电源</a> &amp; &lt;b&gt;。<table>{rows}</table>'
    around = "<title>Acme</title><nav>Home</nav><script>x()</script>{}<footer>© Acme</footer>"
    for body in (content, f"<table><tr><td>{content}</td></tr></table>", f"<div>Cookies</div><main>{content}</main>"):
        (tmp_path / "a.html").write_text(around.format(body), encoding="utf-16")
        assert texts(tmp_path / "a.html") == expected
    (tmp_path / "a.html").write_text("<p>10<sup>3</sup> Pa</p><pre># not a heading\n  x = 1</pre>")
    assert texts(tmp_path / "a.html") == ["10^3 Pa\n\n```\n# not a heading\n  x = 1\n```"]


def test_markdown_is_split_at_its_headings_and_not_inside_code(tmp_path):
    first, second = "# A\n\n## B\n\nOne\ntwo.\n\n```sh\n# comment\n\nls\n```", "C\n---\n\nSee [x].\n\n[x]: ./x.md"
    (tmp_path / "a.md").write_text(f"---\ntitle: T\n---\n{first}\n\n***\n\n{second}\n", "utf-8-sig", newline="\r\n")
    assert [(record.line, record.text) for record in read(tmp_path / "a.md")] == [(4, first), (19, second)]
    passages = split_passages(markdown_blocks(f"{first}\n\n{second}"), 100)
    assert [passage.headings for passage in passages] == [("A", "B"), ("A", "C")]


def test_the_pieces_of_a_long_table_have_its_header_and_those_of_code_their_fences():
    head, lines = "| a | b |\n|---|---|\n", [f"| {number} | some words |" for number in range(60)]
    for before, after in ((head, ""), ("```py\n", "\n```")):
        pieces = [each.text for each in split_passages(markdown_blocks(before + "\n".join(lines) + after), 60)]
        assert len(pieces) > 3 and all(piece.startswith(before) and piece.endswith(after) for piece in pieces)
        assert [
            line for piece in pieces for line in piece.removeprefix(before).removesuffix(after).split("\n")
        ] == lines


@given(st.lists(st.tuples(st.text("ab .\n。中я", min_size=1, max_size=300), st.booleans())), st.integers(5, 60))
def test_passages_hold_all_of_the_text_in_order_and_keep_to_the_limit(parts, limit):
    blocks = [Block("#", "heading", 1) if is_heading else Block(text) for text, is_heading in parts]
    passages = list(split_passages(blocks, limit))
    assert "".join("".join(each.text for each in passages).split()) == "".join("".join(b.text for b in blocks).split())
    assert all(estimate_tokens(each.text.replace("#", "").replace("\n", "")) <= limit for each in passages)


def test_data_files_and_runs_of_earlier_rules_are_read_as_before(home):
    folder, lines = home / "set", ["One line.", "Another line."]
    folder.mkdir()
    for name in ("a.txt", "README.md", "LICENSE.md"):
        (folder / name).write_text("\n".join(lines))
    assert texts(folder) == texts(folder / "a.txt") == lines
    (folder / "notes.md").write_text("\n".join(lines))
    assert texts(folder) == ["\n".join(lines)] * 4
    assert texts(folder, data_version=2) == texts(folder / "notes.md", data_version=2) == lines
    (folder / "a.txt").rename(folder / "train.txt")
    assert texts(folder) == lines
    assert find_source("set", "data").of_other_kind == (folder / "notes.md",)
