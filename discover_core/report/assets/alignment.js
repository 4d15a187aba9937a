// One hit's alignment, and what is said of the column under the pointer.
const COLUMNS_ON_A_LINE = 60;

// The columns from the first pair to the last. `i` and `j` count the residues so far, and `sure` is in percent.
function columnsOf(hit) {
  let i = 0, j = 0, pairs = 0;
  const columns = Array.from(hit.query_row, (own, at) => {
    const other = hit.template_row[at], paired = own !== "-" && other !== "-";
    i += own !== "-";
    j += other !== "-";
    return { own, other, i, j, paired, sure: paired ? hit.reliability[pairs++] : null };
  });
  return columns.slice(columns.findIndex(({ paired }) => paired), columns.findLastIndex(({ paired }) => paired) + 1);
}

// The author's number and insertion code of the template's residue j.
const authorNumber = ({ author }, j) => `${author.numbers[j - 1]}${author.codes[j - 1].trim()}`;

function describeColumn(query, hit, { own, other, i, j, paired, sure }) {
  const lddt = query.model?.confidence[i - 1];
  const author = hit.author && other !== "-" && joined([hit.author.chain && `chain ${hit.author.chain}`, authorNumber(hit, j)], ", ");
  return joined([
    own === "-" ? "Gap in the query" : `Query ${own}${i}`,
    other === "-" ? "gap in the template" : `template ${other}${j}${author ? ` (author's ${author})` : ""}`,
    paired && sure !== null && `reliability ${(sure / 100).toFixed(2)}`,
    own !== "-" && !isEmpty(lddt) && `model confidence ${lddt}`,
  ], " · ");
}

// Marks a column in the text and in 3D. Without one, the marks go.
function pointAt(query, hit, column) {
  const at = hit.columns.indexOf(column);
  for (const old of byId("alignment").querySelectorAll(".pointed")) old.classList.remove("pointed");
  for (const cell of byId("alignment").querySelectorAll(`[data-at="${at}"]`)) cell.classList.add("pointed");
  byId("pointed").textContent = column ? describeColumn(query, hit, column) : "Point at a residue, here or in 3D.";
  viewer.mark(column?.own === "-" ? null : column?.i, column?.other === "-" ? null : column?.j);
}

function showAlignment(query, hit) {
  const margin = " ".repeat(14);
  const lines = grouped(hit.columns, COLUMNS_ON_A_LINE).flatMap((block, number) => {
    const plain = (letter) => `${margin}${block.map(letter).join("")}\n`;
    const states = (side, index, all) => plain((column) => (column[side] === "-" ? " " : all?.[column[index] - 1] ?? " "));
    const cell = (side) => (column, at) => {
      const made = element("span", { className: column.sure === null ? "" : `r${reliabilityGrade(column.sure)}` }, column[side]);
      made.dataset.at = number * COLUMNS_ON_A_LINE + at;
      return made;
    };
    const row = (name, side, index) => [
      `${name.padEnd(8)}${String(block[0][index] + (block[0][side] === "-")).padStart(5)} `,
      ...block.map(cell(side)),
      ` ${block.at(-1)[index]}\n`,
    ];
    return [
      states("own", "i", query.states), ...row("Query", "own", "i"),
      plain(({ own, other }) => (own === other && own !== "X" ? "|" : " ")),
      ...row("Template", "other", "j"), states("other", "j", hit.states), "\n",
    ];
  });
  byId("alignment").replaceChildren(...(lines.length ? lines : ["No residues are aligned."]));
  byId("alignment").onpointerover = (event) => pointAt(query, hit, hit.columns[event.target.dataset.at]);
  byId("alignment").onpointerleave = () => pointAt(query, hit);
  pointAt(query, hit);
}
