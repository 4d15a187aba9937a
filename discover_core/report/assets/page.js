// The run's data, and what every part of the page uses. These files are joined into one script, in page.py's order.
"use strict";
const byId = (id) => document.getElementById(id);
const blankPage = document.documentElement.cloneNode(true); // For saving one query as a page of its own.
const run = JSON.parse(byId("run").textContent);
function named(keys, cells) {
  const row = {};
  keys.forEach((key, at) => (row[key] = cells[at]));
  return row;
}
const queries = run.queries.map((cells) => {
  const row = named(run.keys, cells);
  return Object.assign(row, { cells, domains: row.domains.map((own) => named(run.domainKeys, own)) });
});

const RELIABILITY_COLOURS = ["#ffb48a", "#ffe98a", "#b5e3f5", "#4d8ef0"];
const CONFIDENCE_COLOURS = ["#ff7d45", "#ffdb13", "#65cbf3", "#0053d6"];
const DOMAIN_COLOURS = ["#8fbcf2", "#f5b971", "#94d6a4", "#e8a0c4", "#c0aeea", "#e6d970", "#84d5d8", "#eda08f"];
const reliabilityGrade = (percent) => (percent >= 30) + (percent >= 60) + (percent >= 80);
const confidenceGrade = (lddt) => (lddt >= 50) + (lddt >= 70) + (lddt >= 90);
const domainColour = (at) => DOMAIN_COLOURS[at % DOMAIN_COLOURS.length];

const isEmpty = (value) => (value ?? "") === "";
const joined = (parts, separator) => parts.filter(Boolean).join(separator);
const counted = (n, one, many = `${one}s`) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
const dashed = (ranges) => ranges.replaceAll("-", "–").replace(/, ?/g, ", ");
// "1-95,210-260" as [[1, 95], [210, 260]].
const segmentsOf = (text) => text.split(",").map((one) => one.split("-").map(Number));
const grouped = (values, size) =>
  Array.from({ length: Math.ceil(values.length / size) }, (_, n) => values.slice(n * size, (n + 1) * size));

// Everything that a user wrote goes in through here, as text.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The address of a view, such as "#query=P69905&hit=3".
const address = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => !isEmpty(value)))}`;
const link = (view, ...children) => element("a", { href: address(view) }, ...children);
const badge = (status) => element("span", { className: `status ${status.replaceAll(" ", "-")}` }, status);

function inflated(packed) {
  const text = atob(packed), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}
