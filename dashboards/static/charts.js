// Draws each element that has a data-chart, and again whenever that changes.

const COLOURS = 10;
const DASHES = ["solid", "dash", "dot"];
const SPARSE = 40;
const LABEL_LENGTH = 36;
const LABEL_END = 12;
const ROW_PIXELS = 20;
const FONT_SIZE = 11.5;
const drawn = new WeakMap();
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) resizing.unobserve(target);
    else if (!fits(target)) Plotly.Plots.resize(target);
  }
});
let plotly;

function fits(target) {
  const { width, height } = target.querySelector("svg").getBoundingClientRect();
  return Math.abs(width - target.clientWidth) + Math.abs(height - target.clientHeight) <= 2;
}

// Plotly reads a little HTML in labels, and %{...} in templates, so names go in only as data.
// A long one loses its middle, as its end is an id, a seed or a value.
function asText(label) {
  const letters = [...label];
  const ends = [...letters.slice(0, LABEL_LENGTH - LABEL_END - 1), "…", ...letters.slice(-LABEL_END)];
  const short = letters.length > LABEL_LENGTH ? ends.join("") : label;
  return short.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%", "&#37;");
}

function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

const seriesColour = (index) => colour(`colour-${index % COLOURS}`);
const titled = (text) => ({ title: { text, standoff: 8, font: { size: FONT_SIZE } } });
const upright = (x, line) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line, layer: "below" });

const KINDS = {
  async curves({ id, source, series, marks = [], until = 0, legend = false }) {
    const reply = await fetch(source);
    if (!reply.ok) throw new RangeError(`No curves: ${reply.status}`);
    const curves = (await reply.json()).map((curve, index) => curve.filter(([step]) => step <= (series[index].last_step ?? step)));
    const format = { learning_rate: ".3~e", tokens_per_second: ",.0f", skipped_steps: ",.0f" }[id] ?? ",.3~f";
    const traces = series.map((run, index) => ({
      x: curves[index].map(([step]) => step),
      y: curves[index].map(([, value]) => value),
      mode: curves[index].length < (id.startsWith("dev_") ? SPARSE : 2) ? "lines+markers" : "lines",
      name: asText(run.label),
      meta: [asText(run.name)],
      legendgroup: run.group,
      legendrank: run.rank,
      showlegend: legend && series.findIndex((other) => other.group === run.group) === index,
      line: { color: seriesColour(run.colour), width: 1.75, dash: DASHES[Math.floor(run.colour / COLOURS) % DASHES.length] },
      marker: { size: 6 },
      cliponaxis: false,
      hovertemplate: `${legend ? "%{meta[0]}<br>" : ""}%{y:${format}} at step %{x:,}<extra></extra>`,
    }));
    const values = traces.flatMap((trace) => trace.y).filter((value) => value > 0);
    const isSteep = id === "dev_perplexity" && Math.max(...values) > 10 * Math.min(...values);
    const yaxis = isSteep
      ? { type: "log", dtick: "D2", tickformat: "~s" }
      : { type: "linear", rangemode: id === "loss" ? "normal" : "tozero", exponentformat: id === "learning_rate" ? "e" : "SI" };
    const line = { color: colour("warning"), width: 1, dash: "dot" };
    const label = (text) => ({ text, textposition: "end", textangle: 0, xanchor: "left", yanchor: "top", font: { size: 10 } });
    return {
      traces,
      xaxis: { rangemode: "tozero", autorangeoptions: { include: until }, showgrid: false, ...titled("step") },
      yaxis,
      hovermode: legend ? "closest" : "x",
      shapes: marks.map((mark) => ({ ...upright(mark.step, line), label: label(marks.length < 4 ? mark.label : "") })),
    };
  },

  differences({ series, axis }) {
    const traces = series.flatMap((row, place) => {
      const color = colour({ better: "good", worse: "bad" }[row.finding] ?? "quiet");
      const [low, high] = row.interval.map((end) => end.toFixed(2));
      const line = { color, width: 2, dash: row.seeded ? "solid" : "dot" };
      const marker = { size: 9, color: row.seeded ? color : colour("card"), line: { color, width: 2 } };
      const hovertemplate = `%{meta[0]}<br>%{x:+.2f} (${low} to ${high})<extra></extra>`;
      const caps = { symbol: "line-ns", size: 8, line: { color, width: 2 } };
      const paper = { marker: { symbol: "x-thin", size: 8, line: { color: colour("first"), width: 2 } } };
      return [
        { x: row.interval, y: [place, place], mode: "lines+markers", line, marker: caps, hoverinfo: "skip" },
        { x: [row.value], y: [place], mode: "markers", marker, meta: [asText(row.name)], hovertemplate },
        { x: [row.paper], y: [place], mode: "markers", ...paper, hovertemplate: "The paper: %{x:+.2f}<extra></extra>" },
      ];
    });
    const ticks = { tickvals: series.map((_, place) => place), ticktext: series.map((row) => asText(row.name)) };
    return {
      traces: traces.map((trace) => ({ ...trace, showlegend: false })),
      xaxis: { rangemode: "tozero", showline: false, ...titled(axis) },
      yaxis: { ...ticks, range: [series.length - 0.4, -0.6], showgrid: false, fixedrange: true },
      shapes: [upright(0, { color: colour("text"), width: 1 })],
    };
  },

  cost({ series, by_time, measure }) {
    const costs = series.map((row) => (by_time ? row.training_seconds / 60 : row.flops));
    const isWide = Math.max(...costs) > 10 * Math.min(...costs);
    const traces = series.map((row, index) => ({
      x: [costs[index]],
      y: [row.score],
      mode: "markers",
      name: asText(row.name),
      meta: [asText(row.name)],
      marker: { size: 10, color: seriesColour(row.colour), symbol: Math.floor(row.colour / COLOURS) % 4 },
      error_y: { array: [row.deviation], color: seriesColour(row.colour), thickness: 1.5, width: 3 },
      hovertemplate: `%{meta[0]}<br>${measure} %{y:.2f} for %{x:${by_time ? ".1f} min" : ".2e} FLOPs"}<extra></extra>`,
    }));
    const scale = { type: isWide ? "log" : "linear", rangemode: "tozero", exponentformat: "power" };
    return { traces, xaxis: { ...scale, ...titled(by_time ? "training minutes" : "training FLOPs") }, yaxis: titled(measure) };
  },

  lengths({ series, measure }) {
    const traces = ["A", "B"].map((name, side) => ({
      type: "bar",
      name,
      x: series.map(({ shortest, longest }) => (shortest === longest ? `${shortest}` : `${shortest}–${longest}`)),
      y: series.map((group) => group.scores[side]),
      customdata: series.map((group) => group.sentences),
      marker: { color: seriesColour(1 - side), cornerradius: 3 },
      hovertemplate: `${name}: ${measure} %{y:.2f} on %{customdata} sentences<extra></extra>`,
    }));
    return { traces, xaxis: { type: "category", showgrid: false, ...titled("words in the source") }, bargap: 0.35, bargroupgap: 0.08 };
  },
};

async function draw(holder) {
  const description = holder.dataset.chart;
  const spec = JSON.parse(description);
  plotly ??= new Promise((resolve, reject) => {
    const src = new URL("plotly.min.js", import.meta.url);
    document.head.append(Object.assign(document.createElement("script"), { src, onload: resolve, onerror: reject }));
  });
  const [{ traces, xaxis, yaxis, ...rest }] = await Promise.all([KINDS[spec.kind](spec), plotly]);
  if (holder.dataset.chart !== description || !holder.isConnected) return;
  const target = holder.firstElementChild;
  const font = { family: getComputedStyle(document.body).fontFamily, size: FONT_SIZE, color: colour("quiet") };
  const axis = { gridcolor: colour("line"), linecolor: colour("edge"), zeroline: false, automargin: true, ticklabelstandoff: 5 };
  if (spec.kind === "differences") target.style.minHeight = `${ROW_PIXELS * (spec.series.length + 2)}px`;
  const layout = {
    font,
    xaxis: { ...axis, showline: true, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", maxheight: 0.3 },
    showlegend: spec.kind !== "curves" || Boolean(spec.legend),
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("edge"), font: { ...font, color: colour("text") } },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    // On a touch screen, a drag should scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    // Zoom and hidden curves last across refreshes.
    uirevision: `${spec.id} ${spec.by_time}`,
    ...rest,
  };
  await Plotly.react(target, traces, layout, { displayModeBar: false, showTips: false });
  resizing.observe(target);
}

export function drawCharts(again = false) {
  for (const holder of document.querySelectorAll("[data-chart]")) {
    if (!again && drawn.get(holder) === holder.dataset.chart) continue;
    drawn.set(holder, holder.dataset.chart);
    draw(holder).catch((error) => {
      drawn.delete(holder); // the next refresh tries again
      console.warn(error);
    });
  }
}
