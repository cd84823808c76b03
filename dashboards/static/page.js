// Keeps a page current by fetching it again, and follows links within it without a reload.
import { drawCharts } from "./charts.js";
import { morph } from "./morph.js";

const PENDING_SECONDS = 0.5;
const RETRY_SECONDS = 4;
const TIMEOUT_SECONDS = 30;
const main = document.getElementById("main");
const problems = document.getElementById("problems");
let timer;
let newest = 0;

function schedule() {
  clearTimeout(timer);
  const usual = Number(main.dataset.refresh) || (problems.children.length ? RETRY_SECONDS : 0);
  const seconds = main.hasAttribute("data-pending") ? PENDING_SECONDS : usual;
  if (seconds && !document.hidden) timer = setTimeout(load, 1000 * seconds);
}

async function load(asked = false) {
  clearTimeout(timer);
  const ticket = ++newest;
  try {
    const url = location.origin + location.pathname + location.search;
    const reply = await fetch(url, { signal: AbortSignal.timeout(1000 * TIMEOUT_SECONDS) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    if (ticket !== newest) return;
    // While a source is away, what was last read stays under the notice.
    const keep = reply.status === 503 && !asked;
    for (const id of ["problems", "links", ...(keep ? [] : ["main"])]) {
      morph(document.getElementById(id), page.getElementById(id));
    }
    if (!keep) document.title = page.title;
    if (asked) for (const form of document.forms) if (form.method === "get") form.reset();
    drawCharts();
  } catch {
    if (ticket !== newest) return;
    const notice = Object.assign(document.createElement("p"), { className: "callout warning" });
    notice.textContent = "The dashboard is not answering, so this page is out of date.";
    problems.replaceChildren(notice);
  }
  schedule();
}

function go(url) {
  history.pushState(null, "", url);
  return load(true);
}

async function copy(button) {
  const text = button.previousElementSibling.textContent;
  // The clipboard's own interface is there only on loopback and over HTTPS.
  const withoutInterface = () => {
    const fill = (event) => (event.clipboardData.setData("text/plain", text), event.preventDefault());
    document.addEventListener("copy", fill, { once: true });
    return document.execCommand("copy");
  };
  const copied = await (navigator.clipboard?.writeText(text).then(() => true, withoutInterface) ?? withoutInterface());
  const label = button.textContent;
  if (!copied || label === "Copied") return;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = label), 1500);
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (button) return copy(button);
  const link = event.target.closest("main a[href]:not([target])");
  if (link?.pathname !== location.pathname || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const top = link.hasAttribute("data-top") && (link.closest("section") ?? main);
  await go(link.href);
  if (top) top.scrollIntoView();
});
document.addEventListener("submit", (event) => {
  if (event.target.method !== "get") return;
  event.preventDefault();
  go(`?${new URLSearchParams([...new FormData(event.target)].filter(([, value]) => value))}`);
});
document.addEventListener("change", ({ target }) => target.matches("[data-submit]") && target.form.requestSubmit());
document.addEventListener("visibilitychange", () => document.hidden || load());
document.addEventListener("theme", () => drawCharts(true));
addEventListener("popstate", () => load(true));

drawCharts();
schedule();
