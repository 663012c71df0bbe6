// Elements and wording. A string is always text, and never markup.

/** An element. A name that starts with "on" adds a listener. Absent values are left out. */
export function el(name, attributes = {}, ...children) {
  const element = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (isPresent(value)) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replace the children of an element. They may come in arrays. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

function isPresent(value) {
  return value !== undefined && value !== null && value !== false;
}

export function button(text, onclick, attributes = {}) {
  return el("button", { type: "button", onclick, ...attributes }, text);
}

/** Disable a button without taking the focus from it. Its action must then do nothing. */
export function enable(element, isEnabled) {
  element.setAttribute("aria-disabled", !isEnabled);
}

/** Buttons of which one is pressed. `choices` are pairs of a value and its text. */
export function choice(label, choices, onchoose) {
  const buttons = choices.map(([value, text]) => button(text, () => onchoose(value)));
  return {
    element: el("div", { class: "choice", role: "group", "aria-label": label }, buttons),
    buttons,
    show(chosen) {
      for (const [at, [value]] of choices.entries()) {
        buttons[at].setAttribute("aria-pressed", value === chosen);
      }
    },
  };
}

export function dot(colour) {
  return el("span", { class: "dot", style: `background:${colour}` });
}

export function whole(number) {
  return number.toLocaleString("en-US");
}

export function many(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A typed name as `refine` keeps it, so that two which it takes for one are one here too. */
export function tidy(text) {
  return text.normalize().replace(/\s+/g, " ").trim();
}

export function percent(share) {
  return share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}
