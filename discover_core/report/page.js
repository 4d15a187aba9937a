"use strict";
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);
const COLOURS = ["#ffb48a", "#ffe98a", "#b5e3f5", "#4d8ef0"];
const grade = (percent) => (percent >= 30) + (percent >= 60) + (percent >= 80);

// Everything that a user wrote goes in as text.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function grouped(values, size) {
  return Array.from({ length: values.length / size }, (_, n) => values.slice(n * size, (n + 1) * size));
}

// Columns are [heading, key, kind], where kind is "number" or a function that draws the cell. Empty ones are left out.
function fillTable(table, columns, rows, choose) {
  const isEmpty = (value) => (value ?? "") === "";
  columns = columns.filter(([, key]) => rows.some((row) => !isEmpty(row[key])));
  const lines = rows.map((row) => {
    const cells = columns.map(([, key, kind]) =>
      element("td", { title: row[key] ?? "" }, typeof kind === "function" ? kind(row) : String(row[key] ?? "")));
    const line = element("tr", { className: row.confident ? "" : "doubtful", tabIndex: 0 }, ...cells);
    line.onclick = () => {
      table.querySelector(".chosen")?.classList.remove("chosen");
      line.classList.add("chosen");
      choose(row);
    };
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    return { row, line };
  });
  const body = element("tbody", {}, ...lines.map(({ line }) => line));
  const heads = columns.map(([heading, key, kind]) => {
    const head = element("th", {}, element("button", {}, heading));
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      heads.forEach((other) => (other.ariaSort = null));
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = kind ? (a, b) => a - b : new Intl.Collator(undefined, { numeric: true }).compare;
      lines.sort(({ row: a }, { row: b }) => isEmpty(a[key]) - isEmpty(b[key]) || sign * order(a[key], b[key]));
      body.replaceChildren(...lines.map(({ line }) => line));
    };
    return head;
  });
  table.replaceChildren(element("thead", {}, element("tr", {}, ...heads)), body);
  lines[0]?.line.click();
  return lines;
}

// Each column of the alignment, with the residues so far on both sides and its reliability if it is a pair.
function columnsOf(hit) {
  let i = 0, j = 0, pairs = 0;
  return Array.from(hit.rows[0], (own, at) => {
    const other = hit.rows[1][at];
    i += own !== "-";
    j += other !== "-";
    return { own, other, i, j, sure: own !== "-" && other !== "-" ? hit.reliability[pairs++] ?? 0 : null };
  });
}

function coverage(query, hit) {
  const canvas = element("canvas", { width: query.length, height: 1 });
  const pen = canvas.getContext("2d");
  for (const { i, sure } of hit.columns.filter(({ sure }) => sure !== null)) {
    pen.fillStyle = COLOURS[grade(sure)];
    pen.fillRect(i - 1, 0, 1, 1);
  }
  return canvas;
}

function showAlignment(query, hit) {
  const paired = hit.columns.map(({ sure }) => sure !== null);
  const columns = hit.columns.slice(paired.indexOf(true), paired.lastIndexOf(true) + 1);
  const nodes = [], margin = " ".repeat(15);
  for (const block of grouped(columns.concat(Array((100 - (columns.length % 100)) % 100)), 100).map((b) => b.flat())) {
    const states = (side, at, all) => margin + block.map((c) => (c[side] === "-" ? " " : all[c[at] - 1])).join("") + "\n";
    const row = (name, side, at) => [
      `${name.padEnd(9)}${String(block[0][at] + (block[0][side] === "-")).padStart(5)} `,
      ...block.map((c) => (c.sure === null ? c[side] : element("span", { className: `r${grade(c.sure)}`, title: c.sure / 100 }, c[side]))),
      ` ${block.at(-1)[at]}\n`,
    ];
    nodes.push(states("own", "i", query.states), ...row("Query", "own", "i"), ...row("Template", "other", "j"));
    nodes.push(states("other", "j", hit.states), "\n");
  }
  byId("pair").textContent = `Alignment with ${hit.template}`;
  byId("alignment").replaceChildren(...nodes);
}

function showContacts(query, hit) {
  const pen = byId("map").getContext("2d"), size = byId("map").width, step = size / query.length;
  const dot = (x, y, colour, share) => {
    const side = Math.max(step, 3) * share;
    pen.fillStyle = colour;
    pen.fillRect((x + 0.5) * step - side / 2, (y + 0.5) * step - side / 2, side, side);
  };
  pen.clearRect(0, 0, size, size);
  pen.font = "20px sans-serif";
  for (let i = 0; i < query.length; i++) dot(i, i, { H: "#d9769b", E: "#d9b233", "-": "#d5dbe3" }[query.states[i]], 1);
  const every = [20, 50, 100, 200, 500, 1000].find((n) => query.length / n <= 8);
  pen.fillStyle = "#566273";
  for (let at = every; at < query.length * 0.95; at += every) {
    pen.fillRect((at - 0.5) * step, size - 8, 2, 8);
    pen.fillText(at, (at - 0.5) * step + 5, size - 6);
  }
  const predicted = new Set();
  for (const [i, j, percent] of grouped(query.contacts, 3)) {
    predicted.add(`${i} ${j}`);
    dot(i, j, `rgb(40 110 230 / ${percent}%)`, 1);
    dot(j, i, `rgb(40 110 230 / ${percent / 2}%)`, 1);
  }
  for (const [i, j] of grouped(hit.contacts ?? [], 2)) dot(j, i, predicted.has(`${i} ${j}`) ? "#10151c" : "#f0761e", 0.6);
}

// The viewer gets numbers only.
function showStructure(query, hit) {
  const [model, template] = [query.trace, hit.trace].map((trace) => grouped((trace ?? []).map((x) => x / 10), 3));
  const frame = {
    coords: model.concat(template),
    chains: model.map(() => "A").concat(template.map(() => "B")),
    plddts: (query.confidence ?? []).concat(template.map(() => 0)),
    position_types: model.concat(template).map(() => "P"),
  };
  const objects = [{ name: "model", frames: [frame], color: { type: "advanced", value: { chain: { A: "deepmind", B: "#c4c8ce" } } } }];
  const config = {
    viewer_id: "view",
    display: { size: [440, 440], controls: false, box: true },
    rendering: { shadow: true, outline: "full", ortho: 1, detect_cyclic: false },
    color: { mode: "chain" },
  };
  const script = (code) => `<script>${code}<` + "/script>";
  byId("absent").hidden = template.length > 0;
  byId("viewer").srcdoc = !frame.coords.length ? "" :
    `<body style="margin:0">${script(run.viewer.script)}<div id="view">${run.viewer.page}</div>` +
    script(`window.py2dmol_configs = {view: ${JSON.stringify(config)}};
      window.py2dmol_staticData = {view: ${JSON.stringify(objects)}};
      initializePy2DmolViewer(document.getElementById("view"), "view");
      const width = Object.assign(document.getElementById("lineWidthSlider"), { min: 1, value: 1.5 });
      width.dispatchEvent(new Event("input"));`);
}

let wanted;
async function showQuery(row) {
  wanted = row;
  let query = { hits: [] };
  if (row.part) {
    const bytes = Uint8Array.from(atob(row.part), (letter) => letter.charCodeAt(0));
    query = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }
  if (wanted !== row) return;
  byId("name").textContent = row.query;
  byId("message").textContent = [row.status, row.message].filter(Boolean).join(": ");
  byId("details").hidden = !query.hits.length;
  for (const hit of query.hits) {
    hit.columns = columnsOf(hit);
    hit.start = hit.columns.find(({ sure }) => sure !== null)?.i;
    if (query.hits.every(({ domain }) => domain === 1 || !domain)) hit.domain = "";
  }
  const columns = [
    ["Rank", "rank", "number"], ["Template", "template"], ["Probability", "probability", "number"],
    ["E-value", "evalue", "number"], ["Expected TM", "expected_tm", "number"], ["Identity", "identity", "number"],
    [`Coverage of residues 1–${query.length}`, "start", (hit) => coverage(query, hit)], ["Domain", "domain", "number"],
    ["Label", "label"], ["Released", "released"], ["Description", "description"],
  ];
  fillTable(byId("hits"), columns, query.hits, (hit) => {
    for (const show of [showAlignment, showContacts, showStructure]) show(query, hit);
  });
}

const queries = fillTable(
  byId("queries"),
  [
    ["Query", "query"], ["Status", "status"], ["Length", "length", "number"], ["Template", "template"],
    ["Probability", "probability", "number"], ["E-value", "evalue", "number"], ["Domains", "domains", "number"],
    ["Model confidence", "model_confidence", "number"], ["Label", "label"], ["Description", "description"],
  ],
  run.queries.map((row, at) => ({ ...row, part: run.parts[at], confident: row.status === "ok" })),
  showQuery,
);
byId("filter").oninput = () => {
  const words = byId("filter").value.toLowerCase();
  for (const { line } of queries) line.hidden = !line.textContent.toLowerCase().includes(words);
  byId("count").textContent = `${queries.filter(({ line }) => !line.hidden).length} of ${queries.length} queries`;
};
byId("filter").oninput();
