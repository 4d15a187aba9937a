// The address says what is shown, so reloading, going back and passing a link on all work, and the keys are the browser's.
const byName = new Map(queries.map((row) => [row.query, row]).reverse()); // Of two with one name, the first was threaded.
let opened = null, overview = { view: {}, scroll: 0 }, turn = 0;

function replaceView(view) {
  if (location.protocol !== "about:") history.replaceState(null, "", address(view));
  route(view);
}

function showTrail(row) {
  const at = queries.indexOf(row), step = (to, text) => (queries[to] ? [link({ query: queries[to].query }, text)] : []);
  const steps = [link(overview.view, "All queries"), ...step(at - 1, "‹ Previous"), ...step(at + 1, "Next ›")];
  byId("trail").replaceChildren(...(row && queries.length > 1 ? steps : []));
  document.title = joined([row?.query, "DisCovER report"], " · ");
}

async function route(view = Object.fromEntries(new URLSearchParams(location.hash.slice(1)))) {
  const row = queries.length === 1 ? queries[0] : byName.get(view.query), own = ++turn;
  const fromOverview = !byId("overview").hidden, isNew = row && row.query !== opened?.name;
  if (fromOverview) overview.scroll = scrollY;
  if (isNew) {
    const query = await loadQuery(row).catch((error) => ({ ...row, name: row.query, hits: [], message: error.message }));
    if (own !== turn) return;
    opened = query;
  }
  [byId("overview").hidden, byId("query").hidden] = [Boolean(row), !row];
  showTrail(row);
  if (row) {
    if (isNew) showQuery(opened);
    if (opened.hits.length) showHit(opened, parseInt(view.hit));
    if (isNew || fromOverview) scrollTo(0, 0);
    return;
  }
  const isNarrowed = fromOverview && ["fold", "page"].some((key) => view[key] && view[key] !== overview.view[key]);
  overview.view = view;
  showOverview(view);
  if (isNarrowed) byId("filter").scrollIntoView();
  else scrollTo(0, overview.scroll);
}

// An embedded page, as in a notebook, has no address of its own.
if (location.protocol === "about:") {
  addEventListener("click", (event) => {
    const target = event.target.closest("a[href^='#']")?.getAttribute("href");
    if (target) route(Object.fromEntries(new URLSearchParams(target.slice(1))), event.preventDefault());
  });
}
history.scrollRestoration = "manual";
addEventListener("hashchange", () => route());
showFailures();
showFolds();
route();
