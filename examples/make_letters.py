"""Write made-up Indonesian motivation letters as PDFs, and a sheet of their labels, to try `glu-fast ingest` on.

    python examples/make_letters.py FOLDER [COUNT]      # needs reportlab

A letter has a label when it holds a sentence from that label's templates. One letter has no row, one row has no
letter and one PDF is locked, as happens in real folders.
"""

import random
import sys
import textwrap
from pathlib import Path

import xlsxwriter
from reportlab.pdfgen.canvas import Canvas

# label: (the share of letters that have it, sentence openings, endings)
TOPICS = {
    "willingness_to_learn": (
        0.8,
        ["Saya senang mempelajari", "Saya rajin membaca buku tentang", "Setiap malam saya berlatih"],
        ["mesin diesel", "pemrograman", "gambar teknik", "bahasa Jepang"],
    ),
    "firmness_of_choice": (
        0.6,
        ["Pilihan saya sudah bulat pada", "Tanpa ragu saya memilih", "Tekad saya mantap untuk masuk"],
        ["jurusan mekatronika", "program otomotif", "jurusan informatika"],
    ),
    "achievement": (
        0.45,
        ["Saya meraih juara dalam", "Saya memenangkan medali di", "Tim kami menerima piala pada"],
        ["lomba robot", "olimpiade matematika", "turnamen futsal"],
    ),
    "experience": (
        0.3,
        ["Saya pernah magang di", "Selama 6 bulan saya menjadi karyawan", "Saya menjalani praktik kerja di"],
        ["bengkel motor", "pabrik suku cadang", "toko komputer"],
    ),
}
FILLER = [
    "Saya anak kedua dari 3 bersaudara.",
    "Keluarga kami tinggal di desa dekat pabrik gula.",
    "Ayah saya petani, dan ibu berjualan di pasar.",
    "Kakak saya bekerja di bengkel motor.",
    "Sekolah kami sering mengadakan lomba.",
    "Beasiswa ini akan meringankan beban orang tua.",
]


def write_pdf(path, text, password=None):
    canvas = Canvas(str(path), encrypt=password)
    lines = [line for paragraph in text.split("\n") for line in textwrap.wrap(paragraph, 85)]
    for start in range(0, len(lines), 45):
        for number, line in enumerate(lines[start : start + 45]):
            canvas.drawString(50, 780 - 16 * number, line)
        canvas.showPage()
    canvas.save()


def main(folder, count=200):
    folder, pick = Path(folder), random.Random(0)
    folder.mkdir(parents=True)
    rows = [["Registration Number", *TOPICS]]
    for at in range(int(count)):
        number, flags = 222300001 + at, [int(pick.random() < share) for share, _, _ in TOPICS.values()]
        sentences = pick.sample(FILLER, 4)
        for flag, (_, openings, endings) in zip(flags, TOPICS.values(), strict=True):
            sentences += [f"{pick.choice(openings)} {pick.choice(endings)}."] * flag
        text = f"Yth. Panitia Beasiswa,\n{' '.join(pick.sample(sentences, len(sentences)))}\nTerima kasih."
        if at != 4:
            write_pdf(folder / f"surat_{number}.pdf", text, "rahasia" if at == 6 else None)
        if at != 2:
            rows.append([number, *flags])
    with xlsxwriter.Workbook(folder / "labels.xlsx") as book:
        sheet = book.add_worksheet()
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)


if __name__ == "__main__":
    main(*sys.argv[1:])
