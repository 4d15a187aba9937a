// The square maps of residue against residue: contacts, and the expected error of the model's distances.
function drawAxis(pen, length) {
  const size = pen.canvas.width;
  Object.assign(pen, { font: "22px sans-serif", fillStyle: "#3d4756" });
  for (let at = 2 * tickEvery(length); at < length * 0.93; at += 2 * tickEvery(length)) {
    const place = ((at - 0.5) * size) / length;
    pen.fillRect(place, size - 10, 2, 10);
    pen.fillText(at, place + 5, size - 6);
    pen.fillRect(0, place, 10, 2);
    pen.fillText(at, 13, place + 8);
  }
}

function showContacts(query, hit) {
  const pen = byId("contacts").getContext("2d"), size = pen.canvas.width, { length } = query.sequence, step = size / length;
  const dot = (x, y, colour, share = 1) => {
    const side = Math.max(step, 4) * share;
    pen.fillStyle = colour;
    pen.fillRect((x + 0.5) * step - side / 2, (y + 0.5) * step - side / 2, side, side);
  };
  pen.clearRect(0, 0, size, size);
  for (let i = 0; i < length; i++) dot(i, i, { H: "#d9769b", E: "#d9b233" }[query.states?.[i]] ?? "#d5dbe3");
  const predicted = new Set();
  for (const [i, j, percent] of grouped(query.contacts ?? [], 3)) {
    predicted.add(i * length + j);
    dot(i, j, `rgb(40 110 230 / ${25 + 0.75 * percent}%)`);
    dot(j, i, `rgb(40 110 230 / ${percent / 2}%)`);
  }
  for (const [i, j] of grouped(hit.contacts ?? [], 2)) dot(j, i, predicted.has(i * length + j) ? "#10151c" : "#f0761e", 0.65);
  drawAxis(pen, length);
}

// `errors` samples the residues evenly, and is in half Å.
function showErrors({ model, sequence }) {
  byId("error-map").hidden = !model?.errors;
  if (!model?.errors) return;
  const pen = byId("errors").getContext("2d"), step = pen.canvas.width / model.errors.length;
  model.errors.forEach((row, y) => row.forEach((error, x) => {
    pen.fillStyle = `hsl(140 55% ${20 + 80 * Math.min(error / 30, 1)}%)`;
    pen.fillRect(Math.floor(x * step), Math.floor(y * step), Math.ceil(step) + 1, Math.ceil(step) + 1);
  }));
  drawAxis(pen, sequence.length);
}
