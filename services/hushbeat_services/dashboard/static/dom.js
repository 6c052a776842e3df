// Building the page. Strings become text nodes, so a name in a plan is never read as markup.

export const byId = (id) => document.getElementById(id);

/** `el("p.quiet", "text", child)`; children that are null or false are left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** Leaves equal content alone, so that selections survive and screen readers stay quiet. */
export function fill(parent, children) {
  const wanted = children.filter(Boolean);
  const same = (child, index) => child.isEqualNode(parent.childNodes[index]);
  if (wanted.length !== parent.childNodes.length || !wanted.every(same)) {
    parent.replaceChildren(...wanted);
  }
}

export function key(colour, shape = "plain") {
  const node = el(`i.key.${shape}`);
  node.style.color = colour;
  return node;
}

export const legendItem = (colour, label, shape) => el("li", key(colour, shape), el("bdi", label));
