// Labelling works without this file. Its listeners are on the document, as a row may arrive later.
{
  // Where an answer may have several characters, digits go to the field: 10 must not save 1.
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input, select, textarea") || !/^[\d.-]$/.test(event.key)) return;
    if (event.repeat) event.preventDefault();
    else document.querySelector("[data-digits]")?.focus();
  });

  // A comment is saved with the answer that follows it, and Enter would send it without one.
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !event.target.matches("input[name=comment]")) return;
    event.preventDefault();
    event.target.blur();
  });

  // Where the buttons are all the answers, a number that no other starts with needs no Enter.
  document.addEventListener("input", ({ target }) => {
    if (!target.matches("[data-digits][data-lists-all]") || !target.value) return;
    const buttons = [...target.form.querySelectorAll(".choices button")];
    const [first, second] = buttons.filter((button) => button.value.startsWith(target.value));
    if (first?.value === target.value && !second) first.click();
  });

  const showNotSaved = (form, message) => {
    const notice = form.querySelector("[data-not-saved]");
    if (message) notice.textContent = `The label was not saved. ${message}`;
    notice.hidden = false;
  };

  // If the viewer has stopped, the browser's own error page would not say that the label is lost.
  const checked = new WeakSet();
  const saveAndGoOn = async (form, submitter) => {
    await fetch(document.querySelector("link[rel=stylesheet]").href, { method: "HEAD" });
    checked.add(form);
    form.requestSubmit(submitter);
  };

  // A row is labelled in place, so that the table beside it keeps its place.
  const saveInPlace = async (form, submitter) => {
    const body = new URLSearchParams(new FormData(form, submitter));
    const response = await fetch(form.action, { method: "POST", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) return showNotSaved(form, page.querySelector(".notice")?.textContent);
    if (!form.isConnected) return; // another row has been opened since
    for (const part of ["[data-labels-given]", "[data-labels-row]"]) {
      document.querySelector(part).replaceChildren(...page.querySelector(part).childNodes);
    }
  };

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!form.matches("[data-saves], [data-labels-row]") || checked.delete(form)) return;
    event.preventDefault();
    const save = form.matches("[data-saves]") ? saveAndGoOn : saveInPlace;
    save(form, event.submitter).catch(() => showNotSaved(form));
  });
}
