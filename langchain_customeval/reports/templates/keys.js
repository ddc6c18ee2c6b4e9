// Every page works without this file. It adds the keys that `data-keys` names, and J and K.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (key === "j" || key === "k") {
    const rows = [...document.querySelectorAll("[data-row]")];
    rows[rows.indexOf(document.activeElement) + (key === "j" ? 1 : -1)]?.focus();
    return;
  }
  const target = document.querySelector(`[data-keys~="${CSS.escape(key)}"]`);
  if (!target || event.repeat) return; // a key that is held down must not label rows unseen
  event.preventDefault();
  if (target.matches("input")) target.focus();
  else target.click();
});
