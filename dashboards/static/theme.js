// Runs before the first paint, so that a chosen theme never flashes the other.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const announce = () => document.dispatchEvent(new Event("theme"));
  const remembering = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null; // a browser may be set to store nothing
    }
  };

  root.dataset.theme = remembering((storage) => storage.getItem("theme")) ?? "";
  system.addEventListener("change", announce);
  document.addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const usual = system.matches ? "dark" : "light";
    const next = (root.dataset.theme || usual) === "dark" ? "light" : "dark";
    // Going back to the system's theme means following it again.
    root.dataset.theme = next === usual ? "" : next;
    remembering((storage) => storage.setItem("theme", root.dataset.theme));
    announce();
  });
}
