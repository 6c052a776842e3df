// A field that chooses among many values by search: an ARIA combobox that stands in for a select.

import { el, fill } from "./dom.js";

const MAX_MATCHES = 50;
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

/** `onChoose` gets a value, or an empty one for all. `show` puts the chosen value in the field. */
export function makeSearch(id, values, onChoose) {
  const all = `All ${values.length.toLocaleString()}`;
  const field = Object.assign(el("input"), { id, type: "text", role: "combobox", placeholder: `${all} · search`, autocomplete: "off", spellcheck: false, ariaAutoComplete: "list", ariaExpanded: "false" });
  const list = Object.assign(el("ul"), { id: `${id}-matches`, role: "listbox", tabIndex: -1 });
  const remark = Object.assign(el("p.quiet"), { role: "status" });
  const popup = Object.assign(el("div.matches", list, remark), { hidden: true });
  field.setAttribute("aria-controls", list.id);
  const keys = values.map(folded);
  let [chosen, offered, active] = ["", [], 0];

  function open(text) {
    const wanted = folded(text.trim());
    const rank = (key) => (key === wanted ? 0 : key.startsWith(wanted) ? 1 : key.includes(wanted) ? 2 : 3);
    const matches = [0, 1, 2].flatMap((level) => values.filter((_, index) => rank(keys[index]) === level));
    offered = [...(wanted ? [] : [""]), ...matches.slice(0, MAX_MATCHES)];
    fill(list, offered.map((value, index) => Object.assign(el("li", el("bdi", value || all)), { id: `${list.id}-${index}`, role: "option" })));
    const more = matches.length - MAX_MATCHES;
    remark.textContent = more > 0 ? `${more.toLocaleString()} more. Type to narrow them.` : offered.length ? "" : "Nothing matches.";
    [popup.hidden, field.ariaExpanded] = [false, "true"];
    highlight(Math.max(0, wanted || !field.value ? 0 : offered.indexOf(chosen)));
  }

  function highlight(index) {
    active = index;
    [...list.children].forEach((option, at) => (option.ariaSelected = String(at === index)));
    field.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
    list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    [popup.hidden, field.ariaExpanded, field.value] = [true, "false", chosen];
    field.removeAttribute("aria-activedescendant");
  }

  function take(index) {
    if (!(index in offered)) return;
    onChoose(offered[index]);
    close();
  }

  field.addEventListener("focus", () => field.select());
  field.addEventListener("click", () => popup.hidden && open(""));
  field.addEventListener("input", () => open(field.value));
  field.addEventListener("blur", close);
  field.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (event.key === "Enter" && !popup.hidden) take(active);
    if (!step) return;
    event.preventDefault();
    if (popup.hidden) open("");
    else highlight(Math.max(0, Math.min(active + step, offered.length - 1)));
  });
  // The field keeps the focus, or the list would close before the click.
  popup.addEventListener("mousedown", (event) => event.preventDefault());
  popup.addEventListener("click", (event) => {
    event.preventDefault();
    take([...list.children].indexOf(event.target.closest("li")));
  });
  return {
    node: el("div.search", field, popup),
    show(value) {
      chosen = value;
      if (popup.hidden) field.value = value;
    },
  };
}
