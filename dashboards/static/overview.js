// Draws the curves, and keeps the page current by fetching it again.
const REFRESH_MS = 5000;

// Plotly reads a little HTML in labels.
const asText = (label) => label.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function draw(page) {
  const jobs = JSON.parse(page.getElementById("curves").textContent);
  document.getElementById("charts").hidden = jobs.length === 0;
  if (jobs.length === 0) return;
  const style = getComputedStyle(document.body);
  const axis = { gridcolor: style.getPropertyValue("--line"), zeroline: false };
  for (const metric of ["loss", "dev_bleu"]) {
    const traces = jobs.map((job) => ({
      name: `${job.id.slice(0, 8)} ${asText(job.name.slice(0, 30))}`,
      x: job[metric].map(([step]) => step),
      y: job[metric].map(([, value]) => value),
      mode: metric === "loss" ? "lines" : "lines+markers",
    }));
    const layout = {
      xaxis: { ...axis, title: { text: "step" }, rangemode: "tozero" },
      yaxis: { ...axis },
      margin: { l: 40, r: 10, t: 10, b: 40 },
      showlegend: true,
      legend: { orientation: "h", y: -0.25 },
      font: { color: style.color },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      uirevision: "keeps zoom across refreshes",
    };
    Plotly.react(metric, traces, layout, { responsive: true, displayModeBar: false });
  }
}

async function refresh() {
  try {
    if (document.hidden) return;
    const reply = await fetch(location.href);
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const fresh = page.getElementById(part.id);
      // Replacing an unchanged part would drop the reader's focus and selection.
      if (fresh.innerHTML !== part.innerHTML) part.replaceChildren(...fresh.childNodes);
    }
    draw(page);
  } catch {
    const notice = Object.assign(document.createElement("p"), { className: "problem" });
    notice.textContent = "The dashboard does not answer, so this page is out of date.";
    document.getElementById("problems").replaceChildren(notice);
  } finally {
    setTimeout(refresh, REFRESH_MS);
  }
}

draw(document);
setTimeout(refresh, REFRESH_MS);
