// Tables that sort, and say what their columns mean.
// A column is {heading, help, key}, and may have `number` (how it sorts), `draw` (its cell, from the row) and `wide`.
const collator = new Intl.Collator("en", { numeric: true });

const VERDICT_COLUMNS = [
  { heading: "Probability", key: "probability", number: true,
    help: "That the aligned parts of query and template have the same fold. A confident hit has 0.8 or more." },
  { heading: "E-value", key: "evalue", number: true,
    help: "How many unrelated templates in this library would look as good by chance. A confident hit has 1 or less." },
];

// `order` is a column's key, with a minus for falling order. Empty cells go last.
function sortedBy(rows, columns, order) {
  const column = columns.find(({ key }) => key === order?.replace(/^-/, ""));
  if (!column) return rows;
  const { key } = column, sign = order.startsWith("-") ? -1 : 1;
  const compare = column.number ? (a, b) => a - b : collator.compare;
  return [...rows].sort((a, b) => isEmpty(a[key]) - isEmpty(b[key]) || sign * compare(a[key], b[key]));
}

function tableRow(columns, row) {
  const cells = columns.map(({ key, draw, wide }) =>
    element("td", { className: wide ? "wide" : "", title: draw && !wide ? "" : row[key] ?? "" }, draw?.(row) ?? row[key] ?? ""));
  const line = element("tr", { className: row.doubtful ? "doubtful" : "" }, ...cells);
  line.onclick = (event) => {
    const own = line.querySelector("a[href^='#']");
    if (!own || event.target.closest("a") || String(getSelection())) return;
    own.focus({ preventScroll: true });
    own.click();
  };
  return line;
}

// Columns that are empty in `all` rows are left out. A click on a heading calls `reorder` with the new order.
function fillTable(place, columns, rows, { order, reorder, all = rows } = {}) {
  columns = columns.filter(({ key }) => all.some((row) => !isEmpty(row[key])));
  const heads = columns.map(({ heading, key, help }) => {
    const button = element("button", { title: help, name: key }, heading);
    button.onclick = () => {
      reorder?.(order === key ? `-${key}` : key);
      place.querySelector(`[name=${key}]`).focus({ preventScroll: true });
    };
    return element("th", { ariaSort: { [key]: "ascending", [`-${key}`]: "descending" }[order] ?? null }, button);
  });
  const body = element("tbody", {}, ...rows.map((row) => tableRow(columns, row)));
  const terms = columns.flatMap(({ heading, help }) => [element("dt", {}, heading), element("dd", {}, help)]);
  place.replaceChildren(
    element("div", { className: "frame" }, element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body)),
    element("details", {}, element("summary", {}, "What the columns mean"), element("dl", {}, ...terms)),
  );
}
