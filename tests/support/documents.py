"""Writes small PDF and Word files, and a folder of manuals in every format."""

import json
import re
import zipfile
from xml.sax.saxutils import escape

_FONTS = {"body": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier"}
_PICTURE = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def write_pdf(path, pages, encrypted=False):
    """Each page is None for a scan, or a list of (x, y, text), with a size and a font if they are not the body's."""

    def drawn(x, y, text, size=10, font="body"):
        return f"BT /{font} {size} Tf {x} {y} Td <{text.encode('cp1252').hex()}> Tj ET"

    fonts = " ".join(
        f"/{name} << /Type /Font /Subtype /Type1 /BaseFont /{font} /Encoding /WinAnsiEncoding >>"
        for name, font in _FONTS.items()
    )
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"]
    for page in pages:
        stream = _PICTURE if page is None else "\n".join(drawn(*line) for line in page)
        place = f"/Parent 2 0 R /MediaBox [0 0 612 792] /Contents {len(objects) + 2} 0 R"
        objects.append(f"<< /Type /Page {place} /Resources << /Font << {fonts} >> >> >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    text, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"
    trailer = f"trailer << /Size {len(objects) + 1} /Root 1 0 R {lock if encrypted else ''} >>"
    table = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{offsets}"
    path.write_bytes(f"{text}{table}{trailer}\nstartxref\n{len(text)}\n%%EOF".encode())
    return path


def write_docx(path, *parts):
    """Each part is a paragraph's text, a pair of a style and a text, or a table as a list of rows."""

    def element(part):
        if isinstance(part, list):
            rows = ("".join(f"<w:tc>{element(cell)}</w:tc>" for cell in row) for row in part)
            return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"
        style, text = part if isinstance(part, tuple) else ("", part)
        properties = f'<w:pPr><w:pStyle w:val="{style}"/></w:pPr>' if style else ""
        return f"<w:p>{properties}<w:r><w:t>{escape(text)}</w:t></w:r></w:p>"

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        body = "".join(map(element, parts))
        archive.writestr("word/document.xml", f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>')
    return path


def fact(number):
    return f"The filter of pump P{number} must be rinsed every {number + 10} days, while the motor is switched off."


def write_manuals(folder, sections=3):
    """Write five documents. Each section is about one pump, and says its `fact`."""
    (folder / "web").mkdir(parents=True)
    pdf, word, markdown, html, text = (range(start * sections, (start + 1) * sections) for start in range(5))
    write_pdf(folder / "a.pdf", [[(72, 680, f"Pump P{n}", 16, "bold"), (72, 650, fact(n))] for n in pdf])
    write_docx(folder / "b.docx", *(part for n in word for part in (("Heading1", f"Pump P{n}"), fact(n))))
    (folder / "c.md").write_text("".join(f"# Pump P{n}\n\n{fact(n)}\n\n" for n in markdown))
    (folder / "test_plan.txt").write_text("".join(f"Pump P{n}\n=======\n\n{fact(n)}\n\n" for n in text))
    (folder / "web" / "e.html").write_text("".join(f"<h1>Pump P{n}</h1><p>{fact(n)}</p>" for n in html))
    return folder


def teach(request):
    """Reply to a request about a `fact` as a teacher might: two good pairs, a duplicate and an invention."""
    pump, days = re.search(r"pump (P\d+) must be rinsed every (\d+)", request["messages"][-1]["content"]).groups()
    pairs = [
        (f"How often is the filter of pump {pump} rinsed?", f"Every {days} days."),
        (f"What must be off to rinse the filter of pump {pump}?", "The motor must be switched off."),
        (f"how often is the filter of pump {pump} rinsed", f"It is rinsed every {days} days."),
        (f"Who makes pump {pump}?", "It is made by Siemens in Hamburg."),
    ]
    return json.dumps([{"question": question, "answer": answer} for question, answer in pairs])
