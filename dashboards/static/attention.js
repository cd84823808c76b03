// The attention explorer: its controls, and what hovering and the keyboard do. See dashboards/attention.py for `view`.
const showAttention = (() => {
  const KINDS = { cross: "Cross", encoder: "Encoder", decoder: "Decoder" };
  const MEANINGS = {
    cross: "What each output word drew on in the source.",
    encoder: "What each source word drew on in its own sentence.",
    decoder: "What each output word drew on in the output before it.",
  };
  const HINT = "Point at a word or a cell, or use the arrow keys on a figure. A click holds it.";
  const FIGURES = { links: "Linked words", heatMap: "Heat map" };
  const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  // Kept from one text to the next.
  const chosen = { kind: "cross", layer: Infinity, heads: null };

  const range = (count) => Array.from({ length: count }, (_, index) => index);

  function make(name, properties = {}, ...children) {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...children);
    return element;
  }

  const choice = (title, ...controls) =>
    make("div", { className: "choice" }, make("span", {}, title), make("div", { className: "controls" }, ...controls));

  function segments(name, type, options, isChecked) {
    const labels = options.map(([value, text]) =>
      make("label", {}, make("input", { type, name, value, checked: isChecked(value) }), text),
    );
    return make("div", { className: `segments ${name}`, role: "group", ariaLabel: name }, ...labels);
  }

  function layerOf(maps, number, heads) {
    const bytes = (maps.bytes ??= new DataView(Uint8Array.from(atob(maps.weights), (c) => c.charCodeAt(0)).buffer));
    const { queries, keys } = maps;
    const weight = (head, query, key) =>
      bytes.getUint16(2 * (((number * maps.heads + head) * queries.length + query) * keys.length + key), true) / 65535;
    const mean = (query, key) => heads.reduce((sum, head) => sum + weight(head, query, key), 0) / (heads.length || 1);
    return { queries, keys, heads, weight, mean };
  }

  function describe(layer, query, key) {
    const strongest = (words, weight) =>
      words
        .map((word, index) => [word, weight(index)])
        .sort((a, b) => b[1] - a[1])
        .slice(0, 4)
        .map(([word, value]) => `“${word}” ${value.toFixed(2)}`)
        .join(", ");
    const [asking, asked] = [`“${layer.queries[query]}”`, `“${layer.keys[key]}”`];
    if (key === undefined) return `${asking} draws on ${strongest(layer.keys, (index) => layer.mean(query, index))}`;
    if (query === undefined) return `${asked} is drawn on by ${strongest(layer.queries, (index) => layer.mean(index, key))}`;
    const byHead = layer.heads.map((head) => `${head + 1}: ${layer.weight(head, query, key).toFixed(2)}`);
    return `${asking} draws on ${asked} ${layer.mean(query, key).toFixed(3)}${byHead.length > 1 ? `. By head, ${byHead.join(", ")}` : ""}`;
  }

  return (root, view) => {
    let [sentence, held, layer, drawings] = [0, [], null, {}];
    const maps = () => view.sentences[sentence][chosen.kind];
    const layerNumber = () => Math.min(chosen.layer, maps().layers - 1);
    const numbered = (count) => range(count).map((index) => [index, `${index + 1}`]);
    if (!chosen.heads?.length || chosen.heads.some((head) => head >= maps().heads)) chosen.heads = range(maps().heads);

    const readout = make("p", { className: "readout", role: "status" });
    const layers = choice("Layer");
    const heads = segments("heads", "checkbox", numbered(maps().heads), (head) => chosen.heads.includes(head));
    [...heads.children].forEach((label, head) => label.style.setProperty("--head", attentionFigures.headColour(head)));
    const all = make("button", { type: "button", onclick: () => chooseHeads(range(maps().heads)) }, "All");
    const kinds = segments("attention", "radio", Object.entries(KINDS), (kind) => kind === chosen.kind);
    const choices = make("div", { className: "choices", onchange: change }, choice("Attention", kinds), layers, choice("Heads", heads, all));
    if (view.sentences.length > 1) {
      const options = view.sentences.map(({ source }, value) => make("option", { value }, source));
      choices.prepend(choice("Sentence", make("select", { name: "sentence", ariaLabel: "Sentence" }, ...options)));
    }
    const frames = {};
    const figures = Object.entries(FIGURES).map(([name, title]) => {
      const events = {
        onpointerover: (event) => focus(placeOf(event) ?? held),
        onpointerleave: () => focus(held),
        onclick: (event) => focus((held = `${placeOf(event)}` === `${held}` ? [] : (placeOf(event) ?? []))),
        onkeydown: press,
      };
      frames[name] = make("div", { className: `drawing ${name}`, tabIndex: 0, role: "application", ariaLabel: title, ...events });
      const button = make("button", { type: "button", ariaLabel: `Export SVG: ${title}`, onclick: () => save(name) }, "Export SVG");
      return make("figure", {}, make("div", { className: "spread" }, make("h3", {}, title), button), frames[name]);
    });

    function placeOf(event) {
      const { query, key } = event.target.closest("[data-query], [data-key]")?.dataset ?? {};
      return query || key ? [query, key].map((index) => index && Number(index)) : null;
    }

    function focus([query, key]) {
      for (const drawing of Object.values(drawings)) drawing.focus(query, key);
      const isAll = query === undefined && key === undefined;
      const mean = chosen.heads.length > 1 ? " The heat map is the mean of the chosen heads." : "";
      readout.textContent = isAll ? `${MEANINGS[chosen.kind]}${mean} ${HINT}` : describe(layer, query, key);
    }

    function press(event) {
      if (event.key === "Escape") return focus((held = []));
      if (!ARROWS[event.key]) return;
      event.preventDefault();
      const counts = [layer.queries.length, layer.keys.length];
      const moved = (step, axis) => (step ? Math.max(0, Math.min(counts[axis] - 1, (held[axis] ?? -1) + step)) : held[axis]);
      focus((held = ARROWS[event.key].map(moved)));
    }

    function chooseHeads(wanted) {
      chosen.heads = wanted;
      heads.querySelectorAll("input").forEach((input, head) => (input.checked = wanted.includes(head)));
      draw();
    }

    function change({ target: { name, value } }) {
      if (name === "heads") {
        const [head, now] = [Number(value), chosen.heads];
        // From all of them, a press picks that one alone. The last one cannot be turned off.
        const toggled = range(maps().heads).filter((each) => now.includes(each) !== (each === head));
        return chooseHeads(now.length === maps().heads || !toggled.length ? [head] : toggled);
      }
      if (name === "layer") chosen.layer = Number(value);
      else {
        if (name === "sentence") sentence = Number(value);
        else chosen.kind = value;
        held = [];
        listLayers();
      }
      draw();
    }

    function listLayers() {
      layers.lastChild.replaceChildren(segments("layer", "radio", numbered(maps().layers), (index) => index === layerNumber()));
    }

    function draw() {
      layer = layerOf(maps(), layerNumber(), chosen.heads);
      for (const name in FIGURES) frames[name].replaceChildren((drawings[name] = attentionFigures[name](layer)).svg);
      focus(held);
    }

    function save(name) {
      const title = `${KINDS[chosen.kind]} attention, layer ${layerNumber() + 1}, heads ${chosen.heads.map((head) => head + 1).join(", ")}`;
      const href = URL.createObjectURL(attentionFigures.exported(drawings[name].svg, title));
      make("a", { href, download: `${chosen.kind}-layer-${layerNumber() + 1}-${name === "links" ? name : "heat-map"}.svg` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }

    root.replaceChildren(choices, make("div", { className: "figures" }, ...figures), readout);
    listLayers();
    draw();
  };
})();

for (const root of document.querySelectorAll("[data-view]")) showAttention(root, JSON.parse(root.dataset.view));
