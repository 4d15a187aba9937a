// The model and one template as cartoons, drawn by Mol*. It is unpacked only when a structure is first shown.
const viewer = {
  plugin: null,
  structures: {}, // Mol*'s own, for "model" and "template".
  sources: {}, // What each of those was made from.
  wanted: null,
  queue: Promise.resolve(),

  async start() {
    const source = await inflated(JSON.parse(byId("molstar").textContent).script);
    document.head.append(element("script", {}, source));
    const { PluginContext, DefaultPluginSpec, PluginConfig } = molstar.lib.plugin, spec = DefaultPluginSpec();
    const kept = /highlight-loci|camera-controls|secondary-structure/;
    const plugin = new PluginContext({
      behaviors: spec.behaviors.filter(({ transformer }) => kept.test(transformer.id)),
      config: [[PluginConfig.General.AllowMajorPerformanceCaveat, true], [PluginConfig.General.Transparency, "blended"]],
    });
    await plugin.init();
    if (!(await plugin.initViewerAsync(byId("viewer").firstChild, byId("viewer")))) throw new Error("it has no WebGL");
    plugin.canvas3d.setProps({
      renderer: { backgroundColor: 0xffffff, highlightColor: 0xc2188c, highlightStrength: 0.9 },
      marking: { highlightEdgeColor: 0xc2188c, ghostEdgeStrength: 1 },
      camera: { manualReset: true, helper: { axes: { name: "off", params: {} } } },
      multiSample: { mode: "off" },
      postprocessing: { occlusion: { name: "off", params: {} } },
    });
    for (const part of ["model", "template"]) plugin.representation.structure.themes.colorThemeRegistry.add(this.theme(part));
    plugin.behaviors.interaction.hover.subscribe(({ current }) => this.hover(current.loci));
    new ResizeObserver(() => plugin.handleResize()).observe(byId("viewer"));
    this.plugin = plugin;
  },

  // The colour of a residue, by its position.
  colour(part, position) {
    const { query, hit } = this.wanted;
    if (part === "template") {
      const sure = query.model ? null : hit.columns.find(({ j, paired }) => paired && j === position)?.sure;
      return isEmpty(sure) ? "#b9bec6" : RELIABILITY_COLOURS[reliabilityGrade(sure)];
    }
    if (byId("colouring").value === "confidence") return CONFIDENCE_COLOURS[confidenceGrade(query.model.confidence[position - 1])];
    const at = query.domains.findIndex(({ segments, confident }) => confident && inside(segmentsOf(segments), position));
    return at < 0 ? "#e8e2d6" : domainColour(at);
  },

  theme(part) {
    const { StructureElement, StructureProperties } = molstar.lib.structure;
    const color = (place) => StructureElement.Location.is(place)
      ? parseInt(this.colour(part, StructureProperties.residue.auth_seq_id(place)).slice(1), 16) : 0xb9bec6;
    const factory = (_, props) => ({ factory, granularity: "group", color, props });
    return { name: part, label: part, category: "", factory, getParams: () => ({}), defaultValues: {}, isApplicable: () => true };
  },

  // Shows a PDB text as this part, or nothing. A part that looks as it did stays.
  async put(part, text, look) {
    const { data, structure } = this.plugin.builders, old = this.sources[part];
    if (old?.text === text && old.look === look) return;
    delete this.structures[part];
    delete this.sources[part];
    if (old) await this.plugin.build().delete(old.raw).commit();
    if (!text) return;
    const raw = await data.rawData({ data: text });
    this.sources[part] = { text, look, raw };
    const model = await structure.createModel(await structure.parseTrajectory(raw, "pdb"));
    const made = await structure.createStructure(model, { name: "model", params: {} });
    const thin = part === "template" && this.wanted.query.model;
    const typeParams = { sizeFactor: thin ? 0.13 : 0.22, quality: "medium" };
    await structure.representation.addRepresentation(made, { type: "cartoon", typeParams, color: part });
    this.structures[part] = made.data;
  },

  async draw({ query, hit }, turn) {
    if (!this.plugin) await this.start();
    const withTemplate = hit.steps && (byId("show-template").checked || !query.model);
    await this.put("model", (byId("show-model").checked && query.model?.pdb) || "", byId("colouring").value);
    await this.put("template", withTemplate ? templateFile(hit, false) : "", hit);
    this.plugin.canvas3d.commit(true);
    if (turn) this.reset();
  },

  reset() {
    const whole = this.structures.model ?? this.structures.template;
    if (!whole) return;
    const { camera } = this.plugin.managers;
    camera.orientAxes([whole], 0); // Its broadest side faces us.
    camera.focusSphere(whole.boundary.sphere, { durationMs: 0, extraRadius: 0 });
  },

  // Draws one after another, and skips what is no longer wanted. The camera stays while the model does.
  show(query, hit) {
    const wanted = (this.next = { query, hit }), say = (text) => (byId("viewer-note").textContent = text);
    byId("viewer").ariaBusy = true;
    if (!this.plugin) say("Loading the viewer…");
    this.queue = this.queue.then(async () => {
      if (wanted !== this.next) return;
      const turn = query !== this.wanted?.query || !query.model;
      try {
        await this.draw((this.wanted = wanted), turn);
        say(hit.steps || !hit.columns.length ? "" : "Release 0.1.0 did not keep this hit's coordinates and contacts. Thread the query again.");
      } catch (error) {
        say(`This browser cannot draw the structure: ${error.message}. Download it instead.`);
      }
      byId("viewer").ariaBusy = wanted !== this.next;
    });
  },

  // Highlights the model's residue i and the template's residue j.
  mark(i, j) {
    const highlights = this.plugin?.managers.interactivity.lociHighlights;
    highlights?.clearHighlights();
    for (const [structure, position] of [[this.structures.model, i], [this.structures.template, j]]) {
      if (structure && position) {
        highlights.highlight({ loci: molstar.lib.structure.StructureElement.Loci.fromSchema(structure, { auth_seq_id: position }) });
      }
    }
  },

  hover(loci) {
    const { StructureElement, StructureProperties } = molstar.lib.structure;
    if (!this.wanted || !byId("viewer").matches(":hover")) return;
    const { query, hit } = this.wanted, place = StructureElement.Loci.is(loci) && StructureElement.Loci.getFirstLocation(loci);
    if (!place) return pointAt(query, hit);
    const position = StructureProperties.residue.auth_seq_id(place), inModel = loci.structure.model === this.structures.model?.model;
    const column = hit.columns.find((one) => (inModel ? one.own !== "-" && one.i === position : one.other !== "-" && one.j === position));
    pointAt(query, hit, column ?? { own: query.sequence[position - 1], i: position, other: "-" });
  },
};

for (const id of ["show-model", "show-template", "colouring"]) {
  byId(id).onchange = () => viewer.show(viewer.next.query, viewer.next.hit);
}
byId("reset").onclick = () => viewer.reset();
