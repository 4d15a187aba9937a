"""The report, as a user goes through it in headless Chromium."""

import os
import shutil
import tarfile
from dataclasses import replace
from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from Bio.PDB import PDBParser
from conftest import contents, table

import discover_core as dc
from discover_core.library.build import write_library
from discover_core.networks.bundle import Bundle
from discover_core.report import page

MARKUP = "</script><img/src=x/onerror=document.title='hit'>"
LINKER = "GGSGGS"


@pytest.fixture(scope="module")
def templates(chains):
    """With names, and numbered from 101 with an insertion code on the second residue."""
    return [
        replace(
            chain,
            author_numbering=True,
            chain_id="B",
            numbers=np.maximum(np.arange(len(chain)), 1) + 100,
            insertion_codes=" A".ljust(len(chain)),
            label=f"a.{number}.1.1",
            fold_name=f"{'Barrel' if number == 2 else 'Bundle'} {number}",
            description=MARKUP,
            ligands=("HEM",),
        )
        for number, chain in enumerate(chains[:14], 1)
    ]


@pytest.fixture(scope="module")
def options(templates, tmp_path_factory):
    write_library(templates, library := tmp_path_factory.mktemp("report") / "lib", Bundle(), 1)
    return dc.Options(library=library)


@pytest.fixture(scope="module")
def run(templates, options):
    """Three domains with a model, a query without one, and a failure."""
    out, three = options.library.parent / "out", LINKER.join(chain.sequence for chain in templates[:3])
    dc.thread_to_folder(f">sp|P12345|X Fusion kinase\n{three}\n>gene\nATGGCGTTAACG", out, options)
    dc.thread_to_folder({MARKUP: templates[4].sequence}, out, replace(options, model=False))
    return out


class Browser:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.script = driver, downloads, driver.execute_script

    def open(self, path, view=""):
        self.driver.get("about:blank")
        self.driver.get(Path(path).absolute().as_uri() + view)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 120, 0.05).until(lambda _: condition())

    def shows(self, selector, text):
        self.until(lambda: text in self.find(selector).text)

    def drawn(self):
        """The number of residues that Mol* has of each structure."""
        self.until(lambda: self.find("#viewer").get_attribute("aria-busy") == "false")
        assert self.find("#viewer-note").text == ""
        return self.script(
            "return Object.fromEntries(Object.entries(viewer.structures).map(([k, s]) => [k, s.polymerResidueCount]))"
        )

    def download(self, caption):
        self.driver.find_element("xpath", f'//button[contains(., "{caption}")]').click()
        (path,) = self.until(lambda: [one for one in self.downloads.glob("[!.]*") if one.suffix != ".crdownload"])
        text = path.read_text()
        path.unlink()
        return text

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("Chromium is not installed")
    from selenium import webdriver

    options, downloads = webdriver.ChromeOptions(), tmp_path_factory.mktemp("downloads")
    options.binary_location = program
    flags = "headless enable-unsafe-swiftshader window-size=1300,900 disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update disable-smooth-scrolling"
    for flag in flags.split() + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as driver:
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(downloads)})
        yield Browser(driver, downloads)


@pytest.fixture
def browser(chromium):
    yield chromium
    assert (chromium.errors(), chromium.texts("img")) == ([], [])


def test_the_table_of_domains(run, templates):
    rows = [row for row in table(run / "domains.tsv") if row["query"] == "sp|P12345|X"]
    assert [(row["template"], row["label"], row["name"]) for row in rows] == [
        (chain.name, chain.label, chain.fold_name) for chain in templates[:3]
    ]
    ends = np.cumsum([len(chain) + len(LINKER) for chain in templates[:3]]) - len(LINKER)
    expected = [(end - len(chain) + 1, end) for chain, end in zip(templates, ends, strict=False)]
    np.testing.assert_allclose([list(map(int, row["segments"].split("-"))) for row in rows], expected, atol=3)


def test_the_overview(browser, run):
    browser.open(run / "report.html")
    assert browser.find("#found").text == "Confident hits for 2 of 3 queries"
    assert "gene: the sequence looks like DNA" in browser.find("#failures").text
    for words, names in (("KINASE ", ["sp|P12345|X"]), ("barrel", ["sp|P12345|X"]), ("dna", ["gene"]), ("zz", [])):
        browser.script("byId('filter').value = ''")
        browser.find("#filter").send_keys(words)
        assert browser.texts("#queries td:first-child") == names
    browser.driver.find_element("partial link text", "a.5 Bundle 5").click()
    browser.until(lambda: browser.texts("#queries td:first-child") == [MARKUP])


def test_a_query_with_three_domains(browser, run, templates):
    from selenium.webdriver import ActionChains, Keys

    hits = table(run / "P12345/hits.tsv")
    browser.open(run / "report.html")
    browser.find("#queries tbody tr td:nth-child(2)").click()
    browser.shows("#description", "Fusion kinase")
    assert browser.texts("#ruler .domain") == [f"{chain.fold_name} · {chain.name}" for chain in templates[:3]]
    assert browser.texts("#hits td:nth-child(2)") == [hit["template"] for hit in hits]

    browser.find("#ruler .domain:nth-child(2)").click()
    browser.shows("#pair", templates[1].name)
    length = sum(map(len, templates[:3])) + 2 * len(LINKER)
    assert browser.drawn() == {"model": length, "template": len(templates[1])}
    assert templates[1].name in browser.find("#built").text
    assert "ligands: HEM" in browser.find("#about").text
    browser.script("const mark = viewer.mark; viewer.mark = function (...at) { mark.apply(this, window.marked = at) }")
    ActionChains(browser.driver, 0).move_to_element(browser.find('[data-at="1"]')).perform()
    position, letter = len(templates[0]) + len(LINKER) + 2, templates[1].sequence[1]
    browser.shows(
        "#pointed", f"Query {letter}{position} · template {letter}2 (author's chain B, 101A) · reliability 0."
    )
    assert browser.script("return marked") == [position, 2]

    text = browser.download("Model (PDB)")
    assert text == (run / "P12345/model.pdb").read_text()
    parse = PDBParser(QUIET=True).get_structure
    model, laid = parse("", StringIO(text))[0]["A"], list(parse("", StringIO(browser.download("superposed")))[0]["B"])
    assert [one.id[1:] for one in laid[:3]] == [(101, " "), (101, "A"), (102, " ")]
    assert np.median([one["CA"] - model[position - 1 + at]["CA"] for at, one in enumerate(laid)]) < 1

    last = next(hit for hit in reversed(hits) if hit["query_start"])
    browser.find(f"#hits tbody tr:nth-child({last['rank']}) td").click()
    browser.shows("#pair", f"Hit {last['rank']}: {last['template']}")
    assert int(last["rank"]) > 10
    assert browser.drawn()["template"] == int(last["template_end"]) - int(last["template_start"]) + 1
    assert browser.download("Alignment (").split()[1::2] == [last["query_row"], last["template_row"]]
    browser.find("#show-template").click()
    assert browser.drawn() == {"model": length}

    browser.script("scrollTo(0, 0); document.activeElement.blur()")
    ActionChains(browser.driver).send_keys(Keys.PAGE_DOWN).perform()
    browser.until(lambda: browser.script("return scrollY") > 0)
    Path(saved := run.parent / "saved.html").write_text(browser.download("as one file"))
    browser.driver.back()
    browser.shows("#pair", templates[1].name)

    browser.script("byId('hits').firstChild.scrollTop = 999; location.hash = address({query: arguments[0]})", MARKUP)
    browser.shows("#name", MARKUP)
    assert (browser.drawn(), browser.script("return byId('hits').firstChild.scrollTop")) == (
        {"template": len(templates[4])},
        0,
    )
    assert "No model was built" in browser.find("#built").text

    browser.open(saved, f"#hit={last['rank']}")
    browser.shows("#pair", f"Hit {last['rank']}: {last['template']}")


def test_page_down_leaves_the_box_of_hits_at_its_end(browser, run):
    from selenium.webdriver import ActionChains, Keys

    browser.open(run / "report.html", "#query=sp|P12345|X")
    browser.shows("#pair", "Hit 1")
    browser.find("#hits tbody tr:nth-child(2) td").click()
    browser.shows("#pair", "Hit 2")
    left = "const box = byId('hits').firstChild; return box.scrollHeight - box.clientHeight - box.scrollTop"
    start = browser.script("return scrollY")
    assert browser.script(left) > 0
    assert browser.script("return document.querySelector('#hits table').getBoundingClientRect().height % 1") == 0
    for _ in range(8):
        ActionChains(browser.driver).send_keys(Keys.PAGE_DOWN).perform()
    browser.until(lambda: browser.script("return scrollY") > start)
    assert browser.script(left) == 0


def test_a_query_with_a_domain_in_two_parts_or_with_none(browser, templates, tmp_path):
    outer, inner = (replace(chain, copies=("9xyz_A",), copy_ligands={"ZN": "9xyz_A"}) for chain in templates[:2])
    query, end = dc.Query("q", outer.sequence[:30] + inner.sequence + outer.sequence[30:]), 30 + len(inner)
    segments = [((0, 30), (end, len(query.sequence))), ((30, end),)]

    def hit(number, chain):
        pairs = np.column_stack([dc.Domain(number, segments[number - 1]).residues, np.arange(len(chain))])
        alignment = dc.Alignment(query.sequence, chain.sequence, pairs)
        return dc.Hit(chain, alignment, 1, 0.99, 1e-5, 0.5, np.full(len(chain), 0.9), domain=number)

    def show(hits, domains):
        (tmp_path / "page.html").write_text(dc.Result(query, hits, domains=domains).report().html, "utf-8")
        browser.open(tmp_path / "page.html")
        browser.shows("#pair", "Hit 1")

    hits = (hit(1, outer), hit(2, inner))
    show(hits, tuple(map(dc.Domain, (1, 2), segments, hits)))
    first, second, _ = browser.texts("#ruler .domain")
    assert (first[:11], second[:11], first[11:]) == ("part 1 of 2", "part 2 of 2", second[11:])
    bracket, around = (browser.find(f"#ruler {one}").rect for one in (".bracket", ".domain:nth-child(3)"))
    assert bracket["x"] < around["x"] < around["x"] + around["width"] < bracket["x"] + bracket["width"]
    assert "HEM,(ZN)" in browser.texts("#hits td")
    assert "in copies only: ZN in 9xyz_A" in browser.find("#about").text

    show(tuple(replace(one, domain=0, probability=0.1) for one in hits), ())
    assert (browser.texts("#ruler .domain, #ruler .bare"), browser.find("#domains").text) == (["no domain"], "")
    assert "belong to no domain" in browser.find("#ruler").text


def test_a_large_run_loads_each_query_from_its_folder_also_of_format_1(browser, tmp_path, monkeypatch, chains):
    with tarfile.open(Path(__file__).parent / "frozen" / "run-format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    out, options = tmp_path / "out", dc.Options(library=tmp_path / "lib", model=False)
    (out / ".run.json").write_text(f'{{"library": "{options.library}"}}')
    monkeypatch.setattr(page, "LARGEST_EMBEDDED", 0)
    before = contents(out / "one")
    dc.thread_to_folder({"new": chains[0].sequence[:40]}, out, options)
    assert all(contents(out / "one")[name] == before[name] for name in before if not name.name.startswith("."))
    assert page.parse_details((out / "new/details.js").read_text()) not in (out / "report.html").read_text()
    assert "one" in [row["query"] for row in table(out / "domains.tsv")]

    browser.open(out / "report.html", "#query=one")
    first = table(out / "one/hits.tsv")[0]
    browser.shows("#pair", f"Hit 1: {first['template']}")
    assert browser.drawn()["template"] == int(first["template_end"]) - int(first["template_start"]) + 1
    (out / "new/details.js").unlink()
    browser.script("location.hash = 'query=new'")
    browser.shows("#verdict", "new/details.js is missing")
    assert len(browser.errors()) == 1
