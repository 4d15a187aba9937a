// The whole run: what was found, what failed and why, the commonest folds, and a page of queries.
const QUERIES_ON_A_PAGE = 100, FOLDS_SHOWN = 20, FAILURES_SHOWN = 8;

// A fold is a label's first two parts in SCOPe and three in CATH. Without labels, templates stand in for folds.
function foldOf({ label, template }) {
  const parts = /^[a-l]\.\d/.test(label) ? 2 : /^\d\.\d+\.\d/.test(label) ? 3 : Infinity;
  return label ? label.split(".").slice(0, parts).join(".") : template;
}

const isLabelled = queries.some((row) => row.domains.some(({ label }) => label));

const QUERY_COLUMNS = [
  { heading: "Query", key: "query", draw: (row) => link({ query: row.query }, row.query),
    help: "The first word of its header. Click a row for its domains, hits and model." },
  { heading: "Description", key: "query_description", wide: true, draw: (row) => row.query_description.replace(/ OS=.*/, ""),
    help: "The rest of its header." },
  { heading: "Status", key: "status", draw: (row) => badge(row.status),
    help: "ok: it has a confident hit. no confident hit: no template is likely enough to have its fold. error: it was refused." },
  { heading: "Length", key: "length", number: true, help: "In residues." },
  { heading: "Domains", key: "found", number: true, draw: (row) => domainTrack(row.domains, row.length),
    help: "Where confident hits lie along the query. No confident hit covers the hatched parts." },
  { heading: "Result", key: "result", wide: true,
    help: "The name of each domain's superfamily, fold or template, from the N terminus; or why there is none." },
  { heading: "Template", key: "template", help: "The first confident hit, or else the first." },
  ...VERDICT_COLUMNS,
  { heading: "Model", key: "model_confidence", number: true,
    help: "The model's confidence: its expected lDDT, from 0 to 100. Over 70 is good, and under 50 is a guess." },
];

for (const row of queries) {
  row.domains = row.domains.filter(({ confident }) => confident);
  row.folds = new Set(row.domains.filter(({ label }) => label || !isLabelled).map(foldOf));
  row.found = row.folder ? row.domains.length : "";
  row.result = row.message || joined([...new Set(row.domains.map((one) => one.name || one.label || one.template))], " · ");
}

// What the filter searches. A doubtful hit's title must not find the query.
function wordsOf(row) {
  const ofDomains = row.domains.flatMap(({ template, label, name, fold_name }) => [template, label, name, fold_name]);
  const own = [row.query, row.query_description, row.status, row.message, row.template, row.status === "ok" ? row.description : ""];
  return [...own, ...ofDomains].join(" ").toLowerCase();
}

function showFolds() {
  const folds = new Map();
  for (const row of queries) {
    for (const fold of row.folds) {
      const { name, fold_name } = row.domains.find((one) => foldOf(one) === fold);
      if (!folds.has(fold)) folds.set(fold, { fold, name: fold_name || name, n: 0 });
      folds.get(fold).n++;
    }
  }
  if (folds.size < 2) return;
  const ranked = [...folds.values()].sort((a, b) => b.n - a.n || collator.compare(a.fold, b.fold));
  const bar = ({ fold, name, n }) => link(
    { fold },
    element("span", { title: name }, joined([fold, name], " ")),
    element("b", {}, n.toLocaleString("en")),
    element("i", { style: `width: ${(100 * n) / ranked[0].n}%` }),
  );
  const list = (some) => element("div", { className: "folds" }, ...some.map(bar));
  const rest = ranked.slice(FOLDS_SHOWN);
  const more = element("details", { hidden: !rest.length }, element("summary", {}, `${rest.length} more`));
  more.ontoggle = () => more.children.length > 1 || more.append(list(rest));
  byId("folds").replaceChildren(
    element("h2", {}, `${counted(folds.size, isLabelled ? "fold" : "template")}, by the queries that have each`),
    list(ranked.slice(0, FOLDS_SHOWN)),
    more,
  );
}

function showFailures() {
  const failed = queries.filter(({ status }) => status === "error");
  if (!failed.length) return;
  const items = failed.slice(0, FAILURES_SHOWN).map((row) => element("li", {}, element("b", {}, row.query), `: ${row.message}`));
  if (failed.length > items.length) items.push(element("li", {}, link({ status: "error" }, `All ${failed.length}`)));
  byId("failures").replaceChildren(
    element("h3", {}, `${counted(failed.length, "query", "queries")} failed`),
    element("ul", {}, ...items),
  );
}

function showStatuses(chosen) {
  const counts = new Map([["", queries.length]]);
  for (const { status } of queries) counts.set(status, (counts.get(status) ?? 0) + 1);
  const all = counted(queries.length, "query", "queries");
  byId("found").textContent = counts.has("not judged")
    ? `${all}, with hits that were not judged` : `Confident hits for ${(counts.get("ok") ?? 0).toLocaleString("en")} of ${all}`;
  byId("statuses").replaceChildren(...[...counts].map(([status, n]) =>
    Object.assign(link({ status }, `${status || "all"}: ${n.toLocaleString("en")}`), { ariaCurrent: status === chosen || null })));
}

// The view may have a `filter`, `status`, `fold`, `order` and `page`.
function showOverview(view) {
  const { filter = "", status = "", fold, order } = view, words = filter.toLowerCase().match(/\S+/g) ?? [];
  const rows = queries.filter((row) =>
    (!status || row.status === status) && (!fold || row.folds.has(fold)) && words.every((word) => (row.words ??= wordsOf(row)).includes(word)));
  const pages = grouped(sortedBy(rows, QUERY_COLUMNS, order), QUERIES_ON_A_PAGE);
  const page = Math.max(1, Math.min(parseInt(view.page) || 1, pages.length));
  const change = (changes) => replaceView({ ...view, page: "", ...changes });

  showStatuses(status);
  if (byId("filter").value !== filter) byId("filter").value = filter;
  byId("filter").oninput = () => change({ filter: byId("filter").value });
  byId("count").replaceChildren(
    `${rows.length < queries.length ? `${rows.length.toLocaleString("en")} of ` : ""}${counted(queries.length, "query", "queries")}`,
    ...(fold ? [`, those with ${fold}. `, link({ ...view, fold: "", page: "" }, "Show all")] : []),
  );
  fillTable(byId("queries"), QUERY_COLUMNS, pages[page - 1] ?? [], { order, reorder: (to) => change({ order: to }), all: queries });
  const turn = (to, text) => (pages[to - 1] ? [link({ ...view, page: to }, text)] : []);
  byId("pages").hidden = pages.length < 2;
  byId("pages").replaceChildren(...turn(page - 1, "Previous"), `Page ${page} of ${pages.length}`, ...turn(page + 1, "Next"));
}
