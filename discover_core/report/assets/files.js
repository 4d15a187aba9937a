// The files that the page makes: for the viewer, and as downloads.
const RESIDUE_NAMES = named(
  [..."ACDEFGHIKLMNPQRSTVWYX"],
  "ALA CYS ASP GLU PHE GLY HIS ILE LYS LEU MET ASN PRO GLN ARG SER THR VAL TRP TYR UNK".split(" "),
);
const right = (value, width) => String(value).padStart(width);

// The template's aligned span as a PDB file, in the model's frame. It is numbered by position unless `asAuthor`.
function templateFile(hit, asAuthor) {
  const sequence = hit.template_row.replaceAll("-", ""), first = hit.template_start;
  const author = asAuthor && hit.author?.numbers.every((number) => number > -1000 && number < 10000) ? hit.author : null;
  const chain = author?.chain.length === 1 ? author.chain : "A", name = (j) => RESIDUE_NAMES[sequence[j - 1]] ?? "UNK";
  const number = (j) => right(author?.numbers[j - 1] ?? j, 4) + (author?.codes[j - 1] ?? " ");

  const elements = [...hit.states.slice(first - 1, hit.template_end).matchAll(/H{3,}|E{2,}/g)].map((found, n) => {
    const from = first + found.index, to = from + found[0].length - 1, id = `${right(n + 1, 3)} ${right(n + 1, 3)}`;
    return found[0][0] === "H"
      ? `HELIX  ${id} ${name(from)} ${chain} ${number(from)} ${name(to)} ${chain} ${number(to)} 1`
      : `SHEET  ${id} 1 ${name(from)} ${chain}${number(from)} ${name(to)} ${chain}${number(to)} 0`;
  });
  let point = [0, 0, 0];
  const atoms = grouped(hit.steps, 3).map((step, at) => {
    point = point.map((value, axis) => value + step[axis]);
    const j = first + Math.floor(at / hit.atoms.length), atom = hit.atoms[at % hit.atoms.length];
    const place = point.map((value) => right((value / 100).toFixed(3), 8)).join("");
    return `ATOM  ${right(at + 1, 5)}  ${atom.padEnd(3)} ${name(j)} ${chain}${number(j)}   ${place}  1.00  0.00${right(atom[0], 12)}`;
  });
  const remark = `REMARK 220 BACKBONE OF THE ALIGNED SPAN, NUMBERED ${author ? "AS BY ITS AUTHOR" : "BY OBSERVED RESIDUES"}`;
  return [remark, ...elements.sort(), ...atoms, "END", ""].join("\n");
}

const alignmentFile = (query, hit) => `>${query.name}\n${hit.query_row}\n>${hit.template}\n${hit.template_row}\n`;

// This page with one query in it.
function pageFile(query) {
  const page = blankPage.cloneNode(true), own = { ...run, queries: [query.cells], packed: { [query.folder]: query.packed } };
  page.querySelector("#run").textContent = JSON.stringify(own).replaceAll("<", "\\u003c");
  return `<!doctype html>\n${page.outerHTML}`;
}

// A button that saves the text which `make` returns.
function download(caption, name, make) {
  const onclick = () => {
    const href = URL.createObjectURL(new Blob([make()], { type: "application/octet-stream" }));
    element("a", { href, download: name.replace(/[^\w.-]+/g, "_") }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  };
  return element("button", { onclick }, `↓ ${caption}`);
}
