// The two drawings of one layer's attention. A plain script, since it is also pasted into a file that stands alone.
// `layer` has `queries`, `keys`, the chosen `heads`, `weight(head, query, key)` and `mean(query, key)`.
// Each drawing comes with `focus(query, key)`, and its parts name their place in data-query and data-key.
const attentionFigures = (() => {
  const HEAD_COLOURS = ["#5566e6", "#e8781e", "#14a088", "#d9478a", "#9660e0", "#bd9c00", "#219fdd", "#66a329"];
  const ROW = 22;
  const FAINTEST = 0.02;
  const FONT = { "font-family": "Inter, 'Segoe UI', Helvetica, Arial, sans-serif", "font-size": 13 };
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${FONT["font-size"]}px ${FONT["font-family"]}`;

  const headColour = (head) => HEAD_COLOURS[head % HEAD_COLOURS.length];
  const inkOf = (layer) => headColour(layer.heads.length === 1 ? layer.heads[0] : 0);
  const widest = (words) => Math.ceil(Math.max(...words.map((word) => ruler.measureText(word).width))) + 16;

  function add(parent, name, attributes, text) {
    const element = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    // An exported file must be XML, which has no place for most control characters.
    if (text !== undefined) element.textContent = text.replace(/[\x00-\x1f\ufffe\uffff]/g, "\ufffd");
    parent?.append(element);
    return element;
  }

  const canvas = (width, height) =>
    add(null, "svg", { width, height, viewBox: `0 0 ${width} ${height}`, fill: "currentColor", ...FONT });

  // A column of words, each on a box that can be shaded.
  function column(svg, words, role, x, y, width, ink) {
    return words.map((word, index) => {
      const group = add(svg, "g", { [`data-${role}`]: index });
      const top = y + index * ROW;
      const box = add(group, "rect", { x, y: top, width, height: ROW, rx: 3, fill: ink, "fill-opacity": 0 });
      const side = role === "query" ? { x: x + width - 7, "text-anchor": "end" } : { x: x + 7 };
      add(group, "text", { ...side, y: top + ROW / 2 + 4.5 }, word);
      return box;
    });
  }

  const shade = (boxes, strength) => boxes.forEach((box, index) => box.setAttribute("fill-opacity", strength(index)));

  function links(layer) {
    const { queries, keys, heads } = layer;
    const [left, right, span] = [widest(queries), widest(keys), 220];
    const rows = Math.max(queries.length, keys.length);
    const [queryTop, keyTop] = [queries, keys].map((words) => ((rows - words.length) * ROW) / 2);
    const svg = canvas(left + span + right, rows * ROW);
    const lines = [];
    for (const head of heads) {
      const group = add(svg, "g", { stroke: headColour(head), "stroke-width": 2, "stroke-linecap": "round" });
      queries.forEach((_, query) =>
        keys.forEach((_, key) => {
          const weight = layer.weight(head, query, key);
          if (weight < FAINTEST) return;
          const ends = { x1: left + 3, y1: queryTop + (query + 0.5) * ROW, x2: left + span - 3, y2: keyTop + (key + 0.5) * ROW };
          lines.push({ query, key, weight, element: add(group, "line", ends) });
        }),
      );
    }
    const queryBoxes = column(svg, queries, "query", 0, queryTop, left, inkOf(layer));
    const keyBoxes = column(svg, keys, "key", left + span, keyTop, right, inkOf(layer));

    function focus(query, key) {
      const isAll = query === undefined && key === undefined;
      // Many heads at full strength would bury one another.
      const strength = isAll ? heads.length ** -0.3 : 1;
      for (const line of lines) {
        const isShown = isAll || (query === undefined ? line.key === key : line.query === query);
        line.element.setAttribute("stroke-opacity", isShown ? (line.weight * strength).toFixed(3) : 0);
      }
      const own = (chosen) => (index) => (index === chosen ? 0.25 : 0);
      shade(queryBoxes, query === undefined && !isAll ? (index) => 0.7 * layer.mean(index, key) : own(query));
      shade(keyBoxes, query === undefined ? own(key) : (index) => 0.7 * layer.mean(query, index));
    }
    return { svg, focus };
  }

  function heatMap(layer) {
    const { queries, keys } = layer;
    const [left, top, ink] = [widest(queries), Math.ceil(0.87 * widest(keys)) + 4, inkOf(layer)];
    const [width, height] = [keys.length * ROW, queries.length * ROW];
    const svg = canvas(left + width + Math.ceil(widest(keys.slice(-3)) / 2), top + height + 1);
    const queryBoxes = column(svg, queries, "query", 0, top, left - 2, ink);
    const keyLabels = keys.map((word, key) => {
      const transform = `translate(${left + (key + 0.5) * ROW + 2} ${top - 6}) rotate(-60)`;
      return add(svg, "text", { transform, "data-key": key }, word);
    });
    add(svg, "rect", { x: left, y: top, width, height, "fill-opacity": 0.035 });
    const cells = add(svg, "g", { fill: ink, "shape-rendering": "crispEdges" });
    queries.forEach((_, query) =>
      keys.forEach((_, key) => {
        const place = { x: left + key * ROW, y: top + query * ROW, "data-query": query, "data-key": key };
        add(cells, "rect", { ...place, width: ROW, height: ROW, "fill-opacity": layer.mean(query, key).toFixed(3) });
      }),
    );
    const frame = add(svg, "rect", { fill: "none", stroke: "currentColor", "stroke-width": 1.25, "pointer-events": "none" });

    function focus(query, key) {
      const isAll = query === undefined && key === undefined;
      frame.setAttribute("x", left + (key ?? 0) * ROW);
      frame.setAttribute("y", top + (query ?? 0) * ROW);
      frame.setAttribute("width", isAll ? 0 : key === undefined ? width : ROW);
      frame.setAttribute("height", query === undefined ? height : ROW);
      shade(queryBoxes, (index) => (index === query ? 0.25 : 0));
      keyLabels.forEach((label, index) => label.setAttribute("font-weight", index === key ? 700 : 400));
    }
    return { svg, focus };
  }

  // Dark on white whatever the theme, as it is likely to go into a paper.
  function exported(svg, title) {
    const copy = svg.cloneNode(true);
    copy.setAttribute("color", "#191c24");
    copy.prepend(add(null, "title", {}, title), add(null, "rect", { width: "100%", height: "100%", fill: "#fff" }));
    for (const line of copy.querySelectorAll('[stroke-opacity="0"]')) line.remove();
    return new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  }

  return { links, heatMap, exported, headColour };
})();
