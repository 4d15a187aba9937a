// One query: its verdict, domains and hits, and then the chosen hit.
const LABEL_COLUMN = { heading: "Label", key: "label", help: "The template's place in SCOPe or CATH." };
const hitLink = (query) => (row) => link({ query: query.name, hit: row.rank }, row.template);

const domainColumns = (query) => [
  { heading: "Domain", key: "domain", help: "Counted from the N terminus. One in italics has no confident hit." },
  { heading: "Residues", key: "segments", draw: (row) => dashed(row.segments), help: "Its stretches of the query." },
  { heading: "Name", key: "name", wide: true, help: "Of the template's superfamily or fold, or else of the template. Only a likely relative gives one." },
  LABEL_COLUMN,
  { heading: "Template", key: "template", draw: (row) => (row.rank ? hitLink(query)(row) : row.template), help: "The domain's best hit." },
  ...VERDICT_COLUMNS,
  { heading: "Packing error", key: "packing_error",
    help: "The expected error in Å of its distances to the domain that it is placed best against. Trust a packing under 3." },
];

function coverage(query, hit) {
  const colours = Array(query.sequence.length).fill(null);
  for (const { i, sure } of hit.columns.filter(({ paired }) => paired)) {
    colours[i - 1] = sure === null ? "#8591a1" : RELIABILITY_COLOURS[reliabilityGrade(sure)];
  }
  return Object.assign(strip(colours), { title: hit.columns.length ? `${hit.query_start}–${hit.query_end}` : "" });
}

const hitColumns = (query) => [
  { heading: "Rank", key: "rank", number: true, help: "The hits' order. One in italics is not confident." },
  { heading: "Template", key: "template", draw: hitLink(query), help: "Its id in the library. Click a row to see the hit below." },
  { heading: "Name", key: "name", help: "The name of the template's protein, its entry's title, or its superfamily or fold." },
  ...VERDICT_COLUMNS,
  { heading: "Related", key: "related", number: true,
    help: "The probability that it is of the query's superfamily too. From 0.5 on, a confident hit lends the query its name." },
  { heading: "Expected TM", key: "expected_tm", number: true,
    help: "The TM-score expected of the template copied through this alignment, by the whole query's length. 1 is perfect." },
  { heading: "Identity", key: "identity", number: true, draw: (hit) => `${Math.round(100 * hit.identity)}%`,
    help: "The share of aligned pairs that are the same amino acid." },
  { heading: `Coverage of 1–${query.sequence.length}`, key: "query_start", number: true, draw: (hit) => coverage(query, hit),
    help: "Where the hit lies on the query, from orange (unreliable) to blue (reliable)." },
  ...(query.domains.length > 1 ? [{ heading: "Domain", key: "domain", number: true, draw: (hit) => hit.domain || "", help: "The domain that it lies on, if any." }] : []),
  LABEL_COLUMN,
  { heading: "Ligands", key: "all_ligands", draw: (hit) => hit.all_ligands.replace(/^((?:[^,]+,){3}).+/, "$1…"),
    help: "What is bound to the template, by the PDB's component ids. One in brackets is bound only to a copy." },
  { heading: "Copies", key: "copy_count", number: true, help: "How many nearly identical templates this hit stands for too." },
];

// From the page itself, or from the script in the query's folder.
function packedOf({ folder }) {
  if (Object.hasOwn(run.packed, folder)) return run.packed[folder];
  if (!folder) return "";
  return new Promise((resolve, reject) => {
    const script = element("script", { src: `${encodeURIComponent(folder)}/details.js` });
    script.onload = () => resolve(script.details, script.remove());
    script.onerror = () => reject(new Error(`${folder}/details.js is missing. This report is too large for one file, so keep it in its run's folder`));
    document.head.append(script);
  });
}

async function loadQuery(row) {
  const packed = await packedOf(row);
  const details = packed ? JSON.parse(await inflated(packed)) : { hits: [], domains: [] };
  for (const one of [...details.hits, ...details.domains]) one.doubtful = !one.confident && row.status !== "not judged";
  for (const hit of details.hits) {
    hit.columns = hit.reliability.length ? columnsOf(hit) : [];
    hit.of_copies = [...(hit.copy_ligands ?? "").matchAll(/([^,:]+):([^,]+)/g)].map(([, ligand, copy]) => ({ ligand, copy }));
    hit.all_ligands = joined([hit.ligands, ...hit.of_copies.map(({ ligand }) => `(${ligand})`)], ",");
    hit.name = hit.molecule || hit.description || hit.superfamily_name || hit.fold_name;
  }
  return { ...row, ...details, name: row.query, stem: row.folder || row.query, packed };
}

function showVerdict(query) {
  const found = query.domains.filter(({ confident }) => confident).length;
  byId("name").textContent = query.name;
  byId("description").textContent = query.query_description;
  byId("verdict").replaceChildren(badge(query.status), " ", joined([
    query.message,
    query.length && counted(query.length, "residue"),
    found && `${counted(found, "domain")} with a confident hit`,
    query.model_confidence && `model confidence ${query.model_confidence} of 100`,
  ], " · "));
}

function showHits(query, order) {
  const columns = hitColumns(query);
  fillTable(byId("hits"), columns, sortedBy(query.hits, columns, order), { order, reorder: (to) => showHits(query, to) });
  markChosen(query);
}

function markChosen(query) {
  const frame = byId("hits").firstChild, chosen = address({ query: query.name, hit: query.chosen?.rank });
  for (const line of frame.querySelectorAll("tbody tr")) {
    line.ariaCurrent = line.querySelector("a").getAttribute("href") === chosen || null;
  }
  return frame.querySelector("[aria-current]");
}

function showQuery(query) {
  showVerdict(query);
  byId("details").hidden = !query.hits.length;
  if (!query.hits.length) return;
  const { model, folder, stem } = query;
  byId("downloads").replaceChildren(
    ...(model ? [download("Model (PDB)", `${stem}_model.pdb`, () => model.pdb)] : []),
    download("All alignments (FASTA)", `${stem}_alignments.fasta`, () => query.hits.map((hit) => alignmentFile(query, hit)).join("")),
    ...(queries.length > 1 ? [download("This query's report as one file", `${stem}.html`, () => pageFile(query))] : []),
    element("span", { className: "note" }, folder && `The tables${model ? " and the model" : ""} are in the run's folder ${folder}/.`),
  );
  showRuler(query);
  byId("domains").hidden = !query.domains.length;
  fillTable(byId("domains"), domainColumns(query), query.domains);
  showHits(query);
  showErrors(query);
  byId("switches").querySelectorAll("label, select").forEach((control) => (control.hidden = !model));
  byId("confidence-key").hidden = !model;
  const templates = [...new Set(model?.templates)].map((name) => {
    const hit = query.hits.find(({ template }) => template === name);
    return hit ? hitLink(query)(hit) : name;
  });
  byId("built").replaceChildren(...(model
    ? ["The model was built from ", ...templates.flatMap((one, at) => (at ? [", ", one] : [one])), ". The chosen template is grey."]
    : ["No model was built. This is the template's aligned span, coloured by reliability."]));
}

function aboutTemplate(hit) {
  const list = (title, ids) => ids && `${title}: ${ids.replaceAll(",", ", ")}`;
  const facts = joined([
    hit.description !== hit.name && hit.description, hit.predicted && "a predicted structure",
    hit.fold_name && `fold: ${hit.fold_name}`, hit.superfamily_name && `superfamily: ${hit.superfamily_name}`,
    hit.resolution && `${hit.resolution} Å`, hit.released && `released ${hit.released}`, hit.oligomeric_state,
    list("ligands", hit.ligands), list("in copies only", hit.of_copies.map(({ ligand, copy }) => `${ligand} in ${copy}`).join()),
    list("UniProt", hit.uniprot), list("Pfam", hit.pfam), list("EC", hit.ec),
    list("CATH", hit.cath), list("SCOP", hit.scop),
    list(counted(hit.copy_count || 0, "copy", "copies"), hit.copies && hit.copies + (hit.copy_count > hit.copies.split(",").length ? ",…" : "")),
    !hit.author && "its author's residue numbers are not known here",
  ], " · ");
  const source = hit.pdb_entry ? `PDB ${hit.pdb_entry.toUpperCase()}` : "AlphaFold DB";
  const entry = hit.url?.startsWith("https://") ? [element("a", { href: hit.url, target: "_blank" }, source), facts && " · "] : [];
  return [...entry, facts];
}

function showHit(query, rank) {
  const hit = (query.chosen = query.hits[rank - 1] ?? query.hits.find(({ confident }) => confident) ?? query.hits[0]), stem = `${query.stem}_${hit.rank}_${hit.template}`;
  const line = markChosen(query), frame = byId("hits").firstChild, { offsetTop: top, offsetHeight: height } = line;
  frame.scrollTop = Math.min(Math.max(frame.scrollTop, top + height - frame.clientHeight), top - height);
  byId("pair").textContent = joined([`Hit ${hit.rank}: ${hit.template}`, hit.name, hit.doubtful && "not confident"], " · ");
  byId("about").replaceChildren(...aboutTemplate(hit));
  const caption = query.model ? "Template's aligned span, superposed on the model (PDB)" : "Template's aligned span (PDB)";
  byId("hit-downloads").replaceChildren(
    download("Alignment (FASTA)", `${stem}.fasta`, () => alignmentFile(query, hit)),
    ...(hit.steps ? [download(caption, `${stem}.pdb`, () => templateFile(hit, true))] : []),
  );
  showAlignment(query, hit);
  showContacts(query, hit);
  viewer.show(query, hit);
}
