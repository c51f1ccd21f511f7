// Keys, dialogs and messages. Pages ask for each with an attribute, since the policy allows no inline script.

// Longer than the gap in a doubled key or click, and shorter than it takes to read a unit.
const PAUSE_MS = 400;

const all = (selector) => [...document.querySelectorAll(selector)];
const on = (type, listener) => document.addEventListener(type, listener, { capture: true });

// Controls under [data-paced] do nothing until the page has been up for a moment.
function startPage() {
  const paced = all("[data-paced]");
  setTimeout(() => paced.forEach((controls) => controls.toggleAttribute("data-ready", true)), PAUSE_MS);
  followTicks();
}

function followTicks() {
  const isAnyTicked = all("[name=unit]:checked").length > 0;
  all("[data-needs-ticks]").forEach((controls) => (controls.disabled = !isAnyTicked));
}

function complain(source, message) {
  const beside = source.querySelector(":scope > .problem");
  const line = beside ?? Object.assign(document.createElement("p"), { className: "notice warning" });
  line.textContent = message;
  if (beside) beside.scrollIntoView({ block: "center" });
  else document.getElementById("notices").replaceChildren(line);
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  // Plain HTTP has no clipboard, which leaves the text selected for copying by hand.
  await navigator.clipboard?.writeText(text.textContent);
  button.textContent = navigator.clipboard ? "Copied" : "Selected";
}

on("click", (event) => {
  const control = event.target.closest("a, button, .notice");
  if (!control) return;
  if (control.closest("[data-paced]:not([data-ready])") && !control.closest("dialog")) {
    event.preventDefault();
    event.stopPropagation();
  } else if (control.matches("[aria-haspopup=dialog]")) {
    control.focus({ preventScroll: true }); // Closing returns here, even if a key opened it.
    control.nextElementSibling.showModal();
  } else if (control.matches("[data-closes]")) {
    control.closest("dialog").close();
  } else if (control.matches("[data-copies]")) {
    copy(control);
  } else if (control.matches("[data-fills]")) {
    const field = control.form.elements[control.dataset.fills];
    field.value = control.textContent;
    field.focus();
  } else if (control.matches(".notice")) {
    control.remove();
  }
});

let shortcutHeld = null;

on("keydown", (event) => {
  const { key, target } = event;
  if (event.repeat) {
    if (key === shortcutHeld || (key === "Enter" && !target.matches("textarea"))) event.preventDefault();
    return;
  }
  shortcutHeld = null;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (key === "Enter" && target.matches("textarea")) target.form.requestSubmit();
    return;
  }
  if (target.matches("input:not([type=checkbox]), textarea, select") || all("dialog[open]").length) return;
  const names = (control) => control.getAttribute("aria-keyshortcuts").toLowerCase() === key.toLowerCase();
  const control = all("[aria-keyshortcuts]").find(names);
  if (!control) return;
  event.preventDefault();
  shortcutHeld = key;
  if (control.matches("[type=search]")) control.select();
  else control.click();
});

on("change", ({ target }) => {
  if (target.matches("[data-ticks-all]")) all("[name=unit]").forEach((box) => (box.checked = target.checked));
  followTicks();
});

on("formdata", ({ target, formData }) => {
  if (!target.matches("[data-filters]")) return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

on("htmx:after:settle", ({ target }) => {
  if (target.id !== "page") return;
  startPage();
  if (document.activeElement === document.body) document.getElementById("main").focus({ preventScroll: true });
});

// htmx would swap in an error. Its `noSwap` setting is not enough: the address and the notices would still change.
on("htmx:after:request", (event) => {
  const { sourceElement, response: { status, headers }, text } = event.detail.ctx;
  if (status < 400) return;
  event.preventDefault();
  const isOurs = status !== 500 && headers.get("Content-Type")?.startsWith("text/plain");
  complain(sourceElement, isOurs ? text : `The node answered ${status}. Try again, or ask an admin to read its log.`);
});

// Any failure in htmx comes here. Only a request that got no whole reply is the network's.
on("htmx:error", ({ detail: { ctx } }) => {
  if (!ctx || ctx.text !== undefined) return;
  complain(ctx.sourceElement, "The node did not answer. Check your connection, then try again.");
});

startPage();
