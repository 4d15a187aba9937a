// Things drawn along the query. Ranges here count from 1, and include their last residue.
function along(length, [first, last], made) {
  Object.assign(made.style, { left: `${(100 * (first - 1)) / length}%`, width: `${(100 * (last - first + 1)) / length}%` });
  return made;
}

// A strip with a colour for each residue, or none.
function strip(colours) {
  const canvas = element("canvas", { width: colours.length, height: 1 }), pen = canvas.getContext("2d");
  colours.forEach((colour, at) => {
    pen.fillStyle = colour ?? "transparent";
    pen.fillRect(at, 0, 1, 1);
  });
  return canvas;
}

const tickEvery = (length) => [5, 10, 20, 50, 100, 200, 500, 1000].find((step) => length / step <= 10) ?? 1000;
const inside = (segments, position) => segments.some(([first, last]) => first <= position && position <= last);

// `block` makes the element for one of a domain's segments, given which part of the domain that is.
function domainTrack(domains, length, block = () => element("span")) {
  const blocks = domains.flatMap((domain, at) => segmentsOf(domain.segments).map((segment, part, all) => {
    const made = along(length, segment, block(domain, all.length > 1 && `part ${part + 1} of ${all.length}`));
    made.className = domain.confident ? "domain" : "domain doubtful";
    made.style.background = domain.confident ? domainColour(at) : "white";
    made.title = joined([dashed(domain.segments), domain.name, domain.label, domain.template && `template ${domain.template}`], " · ");
    return made;
  }));
  return element("div", { className: "track chain", hidden: !length }, ...blocks);
}

// The stretches that lie in none of the domains.
function uncovered(domains, length) {
  const stretches = [];
  let next = 1;
  for (const [first, last] of domains.flatMap((one) => segmentsOf(one.segments)).sort((a, b) => a[0] - b[0])) {
    if (first > next) stretches.push([next, first - 1]);
    next = Math.max(next, last + 1);
  }
  return next <= length ? [...stretches, [next, length]] : stretches;
}

// A bracket under each domain that is in several parts, from the first's middle to the last's.
function brackets(domains, length) {
  return domains.flatMap((domain, at) => {
    const middles = segmentsOf(domain.segments).map(([first, last]) => (first + last) / 2);
    const pieces = middles.slice(1).map((middle, n) => along(length, [middles[n], middle], element("span", { className: "bracket" })));
    for (const { style } of pieces) style.borderColor = domain.confident ? domainColour(at) : "#66707e";
    return pieces.length ? [element("div", { className: "track joins" }, ...pieces)] : [];
  });
}

function showRuler(query) {
  const { domains, model } = query, { length } = query.sequence, span = (className, text) => element("span", { className }, text);
  const track = (className, ...children) => element("div", { className: `track ${className}` }, ...children);
  const chain = domainTrack(domains, length, (domain, part) =>
    link({ query: query.name, hit: domain.rank }, joined([part, domain.name || domain.label, domain.template || "no template"], " · ")));
  const wide = uncovered(domains, length).filter(([first, last]) => last - first > length / 12);
  chain.append(...wide.map((range) => along(length, range, span("bare", "no domain"))));

  const ticks = [along(length, [1, length], span("tick", "1"))];
  for (let at = tickEvery(length); at < 0.97 * length; at += tickEvery(length)) ticks.push(along(length, [at, length], span("tick", at)));
  const tracks = [chain, ...brackets(domains, length)], disordered = (model?.disordered ?? []).map(([first, last]) => [first + 1, last]);
  if (model) tracks.push(track("thin", strip(model.confidence.map((lddt) => lddt === null ? null : CONFIDENCE_COLOURS[confidenceGrade(lddt)]))));
  if (disordered.length) tracks.push(track("thin", ...disordered.map((range) => along(length, range, span("disordered", "disordered")))));

  const ranges = (list) => list.map(([first, last]) => (first < last ? `${first}–${last}` : first)).join(", ");
  const bare = uncovered(domains.filter(({ confident }) => confident || query.status === "not judged"), length);
  const notes = [
    !domains.length ? "No part of the query is predicted to fold by itself, so its hits belong to no domain."
      : bare.length ? `No domain with a confident hit covers ${ranges(bare)}.` : "Domains with confident hits cover the whole query.",
    disordered.length && `Likely disordered: ${ranges(disordered)}.`,
    model && "The strip shows the model's confidence, from orange (low) to blue.",
  ];
  byId("ruler").replaceChildren(...tracks, track("thin", ...ticks), element("p", { className: "note" }, joined(notes, " ")));
}
