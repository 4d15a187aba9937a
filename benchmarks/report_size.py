"""How large a proteome's report is, and how long Chromium takes to open it. A finished run's rows are repeated.

python benchmarks/report_size.py RUN [QUERIES]
"""

import shutil
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from selenium import webdriver

from discover_core.formats.tables import read_table
from discover_core.report.page import format_report

run, count = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 21_000
domains: dict[str, list[dict[str, object]]] = {}
for domain in read_table(run / "domains.tsv", ["query"], comments=False):
    named = dict.fromkeys(("name", "fold_name"), f"A name of the usual length for {domain['label']}")
    domains.setdefault(domain["query"], []).append(domain | named | {"confident": bool(domain["label"])})
rows = list(islice(cycle(read_table(run / "summary.tsv", ["query"], comments=False)), count))
description = "Zinc finger and kinase domain-containing protein OS=Homo sapiens OX=9606 GN=ZK1 PE=1 SV=2"
renamed = [row | {"query": f"sp|P{n:05d}|ZK{n}_HUMAN", "query_description": description} for n, row in enumerate(rows)]

options = webdriver.ChromeOptions()
options.binary_location = shutil.which("chromium")
for flag in ("headless", "no-sandbox", "disable-background-networking", "disable-component-update"):
    options.add_argument(f"--{flag}")
service = webdriver.ChromeService(shutil.which("chromedriver"))
with tempfile.TemporaryDirectory() as folder, webdriver.Chrome(options, service) as browser:
    page = Path(folder, "report.html")
    page.write_text(format_report(renamed, [domains.get(row["query"], []) for row in rows], {}))
    browser.get("about:blank")
    browser.execute_cdp_cmd("Performance.enable", {})
    start = time.perf_counter()
    browser.get(page.as_uri())
    browser.find_element("css selector", "#queries td")
    seconds = time.perf_counter() - start
    metrics = {one["name"]: one["value"] for one in browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]}
    print(f"{count} queries: {page.stat().st_size / 1e6:.1f} MB, open in {seconds:.1f} s", end=" ")
    print(f"with {metrics['ProcessTime']:.1f} s of the page's CPU time")
