import dataclasses
import subprocess
import sys

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from blobproc_assets import Citation, parse_citation
from blobproc_assets.derive.tei.references.citation import MAX_CITATION_CHARS
from blobproc_assets.errors import InputError

FIELD_NAMES = ("surnames", "title", "venue", "year", "volume", "issue", "first_page")
# Each citation is followed by its expected values, in the order of FIELD_NAMES.
CITATIONS = """
Berg, Anna. Rivers of the North: Floods, Sand, and People. Oslo: Upland, 2004.
    Berg | Rivers of the North: Floods, Sand, and People | | 2004 | | |
Berg, A. (2004). Rivers of the north (2nd ed.). Upland Press.
    Berg | Rivers of the north | | 2004 | | |
A. Berg and C. Lund, Gravel Transport (Upland Univ. Press, Oslo, 2004).
    Berg, Lund | Gravel Transport | | 2004 | | |
A. Berg, Gravel Transport, Upland, Oslo (2004).
    Berg | Gravel Transport | | 2004 | | |
DURAND Marie, Les Crues de printemps. Histoire des rivières, Lyon, Amont, 2004
    DURAND | Les Crues de printemps. Histoire des rivières | | 2004 | | |
DURAND, Marie. MARTIN, Paul. Les crues de printemps. Lyon : AMONT, 2004. 212 p.
    DURAND, MARTIN | Les crues de printemps | | 2004 | | |
Berg, Anna (2004): Geschichte der Flüsse. 3. Auflage. Bonn: Oberland
    Berg | Geschichte der Flüsse | | 2004 | | |
Berg A. Rivers of the north. 2nd ed. Oslo: Upland; c2004. 310 p.
    Berg | Rivers of the north | | 2004 | | |
Anna B. Berg. Sand and Gravel. Upland, 3rd edition, 2004.
    Berg | Sand and Gravel | | 2004 | | |
Berg, Anna. “Sand Bars.” In Rivers of the North, edited by Carl Lund, 45–67. Oslo: Upland, 2004.
    Berg | Sand Bars | Rivers of the North | 2004 | | | 45
Berg A. Sand bars. In: Lund C, Dahl E, editors. Rivers of the north. Oslo: Upland; 2004. p. 45-67.
    Berg | Sand bars | Rivers of the north | 2004 | | | 45
Berg, A. Sand bars. In Rivers of the North; Lund, C., Ed.; Upland: Oslo, Norway, 2004; pp. 45–67.
    Berg | Sand bars | Rivers of the North | 2004 | | | 45
COSTA, R. Bancos de areia. In: LIMA, P. (org.). Rios do norte. Recife: Montante, 2004. p. 45-67.
    COSTA | Bancos de areia | Rios do norte | 2004 | | | 45
A. Berg. Sand bars. In Proc. 5th Int. Conf. on River Flow, pages 45-67, Oslo, Norway, June 2004.
    Berg | Sand bars | Proc. 5th Int. Conf. on River Flow | 2004 | | | 45
Berg, A. Sand Bars in Floods. PhD thesis, Upland University, 2004.
    Berg | Sand Bars in Floods | | 2004 | | |
Berg, A. (2004). Sand bars in floods [Doctoral dissertation, Upland University].
    Berg | Sand bars in floods | | 2004 | | |
A. Berg. Sand bars in floods. Technical Report TR-04-12, Upland University, May 2004.
    Berg | Sand bars in floods | | 2004 | | |
A. Berg, C. Lund, J. Riv. Phys. 12 (2004) 45.
    Berg, Lund | | J. Riv. Phys | 2004 | 12 | | 45
A. Berg et al., Riv. Phys. D12, 045001 (2004), hep-ph/0401001.
    Berg | | Riv. Phys. D | 2004 | 12 | | 045001
Berg A., Lund C., 2004, RivJ, 12, L45
    Berg, Lund | | RivJ | 2004 | 12 | | L45
A. BERG et C. LUND. Bull. Soc. Hydraul. 12, 45 (2004).
    BERG, LUND | | Bull. Soc. Hydraul | 2004 | 12 | | 45
Berg A and Lund C 2004 Moving gravel in shallow water Riv. Phys. B 12 45-67
    Berg, Lund | Moving gravel in shallow water | Riv. Phys. B | 2004 | 12 | | 45
A. Berg, arXiv:1706.01234.
    Berg | | | | | |
J. Riv. Res. 12:45–67, 2004.
    | | J. Riv. Res | 2004 | 12 | | 45
Berg A. Sand bars near Moshi, Tanzania. Afr J Sand. 2004 Mar 3;12(Suppl 2):e45.
    Berg | Sand bars near Moshi, Tanzania | Afr J Sand | 2004 | 12 | Suppl 2 | e45
Berg A. SANDY 2.0.1: a model of bars in braided rivers. Sand, Gravel and Mud. 2004;12(1761).
    Berg | SANDY 2.0.1: a model of bars in braided rivers | Sand, Gravel and Mud | 2004 | 12 | 1761 |
Berg, Anna. “The River Rises.” Upland Times, March 17, 2004.
    Berg | The River Rises | Upland Times | 2004 | | |
Sand bars in spring floods. Berg AB, Lund C. Water Res. 2004;12(3):45-67.
    Berg, Lund | Sand bars in spring floods | Water Res | 2004 | 12 | 3 | 45
王小河，李山，等．河流泥沙运动的观测[J]．泥沙学报，2004，12（3）：45-67．
    王, 李 | 河流泥沙运动的观测 | 泥沙学报 | 2004 | 12 | 3 | 45
王小河.河流泥沙学[M].北京:上游出版社,2004.
    王 | 河流泥沙学 | | 2004 | | |
王小河. 河流泥沙运动的观测[C]//河流会议论文集. 北京: 上游出版社, 2004: 45-67.
    王 | 河流泥沙运动的观测 | 河流会议论文集 | 2004 | | | 45
王小河：《河流泥沙运动的观测》，《泥沙学报》2004年第3期，第45页。
    王 | 河流泥沙运动的观测 | 泥沙学报 | 2004 | | 3 | 45
王小河：《河流泥沙学》，上游出版社2004年版，第45页。
    王 | 河流泥沙学 | | 2004 | | | 45
川田太郎・砂山花子（2004）「洪水と砂州の移動」『河川学研究』12巻3号，45-67頁。
    川田太郎, 砂山花子 | 洪水と砂州の移動 | 河川学研究 | 2004 | 12 | 3 | 45
川田 太郎, 砂山 花子: 洪水と砂州の移動, 河川学研究, Vol. 12, No. 3, pp. 45-67 (2004).
    川田, 砂山 | 洪水と砂州の移動 | 河川学研究 | 2004 | 12 | 3 | 45
川田太郎（2004）『河川の地形』上流書房。
    川田太郎 | 河川の地形 | | 2004 | | |
김하천·이모래, 「홍수와 사주의 이동」, 『하천연구』 제12권 제3호, 2004, 45-67쪽.
    김, 이 | 홍수와 사주의 이동 | 하천연구 | 2004 | 12 | 3 | 45
김하천, 이모래 (2004). 홍수와 사주의 이동. 하천연구, 12(3), 45-67.
    김, 이 | 홍수와 사주의 이동 | 하천연구 | 2004 | 12 | 3 | 45
Речнов И.И., Пескова А.Б. Движение наносов // Вестник гидрологии. 2004. Т. 12, № 3. С. 45–67.
    Речнов, Пескова | Движение наносов | Вестник гидрологии | 2004 | 12 | 3 | 45
Речнов, И. И. Движение наносов / И. И. Речнов // Реки и озёра. – 2004. – № 3. – С. 45–67.
    Речнов | Движение наносов | Реки и озёра | 2004 | | 3 | 45
Речнов И.И. Реки севера. – М.: Исток, 2004. – 310 с.
    Речнов | Реки севера | | 2004 | | |
Речнов И.И. Движение наносов: дис. ... канд. геогр. наук. М., 2004. 150 с.
    Речнов | Движение наносов | | 2004 | | |
Anna B. Berg, Who Owns the River?, 12 Upland L. Rev. 45, 50 (2004).
    Berg | Who Owns the River? | Upland L. Rev | 2004 | 12 | | 45
Anna Berg, ‘Water Rights in Floods’ (2004) 12 ULR 45.
    Berg | Water Rights in Floods | ULR | 2004 | 12 | | 45
Berg v. Upland Water Co., 12 F.3d 45, 50 (9th Cir. 2004).
    | Berg v. Upland Water Co | F.3d | 2004 | 12 | | 45
Berg v Upland Water Ltd [2004] 2 AC 45 (HL)
    | Berg v Upland Water Ltd | AC | 2004 | 2 | | 45
12. See also Anna Berg, Rivers of the North: A History (Oslo: Upland, 2004), 45.
    Berg | Rivers of the North: A History | | 2004 | | | 45
Anna Berg, “Sand Bars,” River Studies 12, no. 3 (2004): 45.
    Berg | Sand Bars | River Studies | 2004 | 12 | 3 | 45
Vgl. Anna Berg, Sandbänke im Hochwasser, in: Zeitschrift für Flusskunde 12 (2004), S. 45ff.
    Berg | Sandbänke im Hochwasser | Zeitschrift für Flusskunde | 2004 | 12 | | 45
Anna Berg, Rivers of the North (Upland University Press 2004) 45.
    Berg | Rivers of the North | | 2004 | | | 45
Berg, supra note 4, at 45.
    Berg | | | | | |
(a) Berg, A. 2004. Sand pump. US Patent 1,234,567.
    Berg | Sand pump | | 2004 | | |
Berg AB. Sand bars in floods. bioRxiv. 2020:2020.01.02.123456.
    Berg | Sand bars in floods | bioRxiv | 2020 | | |
川田太郎「洪水と砂州」砂山花子編『河川の地形』上流書房、2004年、45-67頁。
    川田太郎 | 洪水と砂州 | 河川の地形 | 2004 | | | 45
Ibid., p. 45.
    | | | | | | 45
""".strip().splitlines()


@pytest.mark.parametrize(("text", "values"), list(zip(CITATIONS[::2], CITATIONS[1::2], strict=True)))
def test_citation_is_parsed_into_fields(text, values):
    citation = parse_citation(text)
    fields = dataclasses.asdict(citation) | {"surnames": ", ".join(name.surname for name in citation.authors)}
    expected = dict(zip(FIELD_NAMES, map(str.strip, values.split("|")), strict=True))
    assert {name: fields[name] for name in FIELD_NAMES} == expected


def test_editors_are_not_authors():
    citation = parse_citation("Lund, C. (Ed.). (2004). Rivers of the north. Oslo: Upland.")
    assert citation.authors == ()
    assert citation.editors[0].surname == "Lund"


@pytest.mark.parametrize(
    ("text", "organisation"),
    [
        ("U.S. Office of Rivers (2004). The state of rivers. Washington, DC.", "U.S. Office of Rivers"),
        ("SAND Collaboration, The state of rivers, Riv. Phys. 12 (2004) 45.", "SAND Collaboration"),
        ("国家河流管理局. The state of rivers[R]. 2004.", "国家河流管理局"),
    ],
)
def test_organisation_is_separate_from_authors(text, organisation):
    citation = parse_citation(text)
    assert citation.authors == ()
    assert citation.organisation == organisation
    assert citation.title == "The state of rivers"


@pytest.mark.parametrize(
    "link",
    [
        "doi:10.1234/sand.2004(3)-17.",
        "(https://doi.org/10.1234/sand.2004(3)-17)",
        "https://doi.org/10 .1234/sand .2004 (3)-17",
        "https://doi.org/10.1234%2Fsand.2004%283%29-17",
        "DOI：10.1234／sand.2004(3)-17．",
        "doi:10.1234/sand.2004(3)-17. URL https://example.org/1",
        "doi: 10.1234/sand.2004(3)-17, 2004.",
        "doi: 10.1234/sand.2004(3)-17. PMID: 1234567",
        "doi: 10.1234/sand.2004(3)-17. PMid:1234567 PMCid:PMC7654321",
        "doi: 10.1234/sand.2004(3)-17. PMC7654321",
        "doi: 10.1234/sand.2004(3)-17.[PubMed]",
        "doi: 10.1234/sand.2004(3)-17 pp. 45-67",
        "https://example.org/articles/10.1234/sand.2004(3)-17/full",
    ],
)
def test_doi_is_separated_from_adjacent_text(link):
    assert parse_citation(f"Berg A. Sand. Water. 2004;3:1. {link}").doi == "10.1234/sand.2004(3)-17"


def test_doi_with_a_space_at_every_break_opportunity_is_rejoined():
    citation = parse_citation("Berg A. Sand. https:// doi. org/ 10. 1234/j. river sand. 2004. 01. 12345 67")
    assert citation.doi == "10.1234/j.riversand.2004.01.1234567"


def test_access_date_is_not_the_year():
    assert parse_citation("Berg A. Sand maps. https://example.org/2011/ (accessed 7 May 2019).").year == ""


def test_line_breaks_do_not_change_fields():
    text = "Berg, A. (2004). Sand bars. River Studies, 12(3), 45–67. doi:10.1234/sand"
    assert parse_citation(" " + text.replace(" ", "\r\n") + "\n") == parse_citation(text)


def test_thousand_authors_are_parsed():
    citation = parse_citation("Berg AB, " * 999 + "Lund C. Sand bars. Water. 2004;3:1.")
    assert len(citation.authors) == 1000
    assert citation.title == "Sand bars"


def test_blank_text_has_no_fields():
    assert parse_citation(" \n") == Citation()


def test_text_over_the_limit_is_refused():
    with pytest.raises(InputError, match="20,001 characters"):
        parse_citation("a" * (MAX_CITATION_CHARS + 1))


def test_bytes_are_refused():
    with pytest.raises(TypeError, match="text must be a str, got bytes"):
        parse_citation(b"Berg A. Sand.")


def test_parser_does_not_import_pymupdf():
    code = "import sys; from blobproc_assets import parse_citation; sys.exit('pymupdf' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


FRAGMENTS = st.sampled_from(sorted({*" ".join(CITATIONS[::2]).split(), *"()[].,;:/“”-", ""})) | st.text(
    max_size=3
)


@seed(1)
@settings(max_examples=80, deadline=None)
@given(st.lists(FRAGMENTS, max_size=12), st.sampled_from(["", " "]), st.sampled_from([1, 200]))
def test_arbitrary_text_is_parsed(fragments, separator, repeat_count):
    """A pattern with exponential backtracking would not return on the repeated text."""
    text = (separator.join(fragments) + separator) * repeat_count
    year = parse_citation(text[:MAX_CITATION_CHARS]).year
    assert len(year) in (0, 4)
