// @ts-check
// Views describe their elements, and patch makes the document match. It touches only what differs, so focus,
// selection and scroll outlast an update. A string can only become a text node or an attribute, never markup.

/** @typedef {{tag: string, props: Record<string, any>, children: Child[]}} Description */
/** @typedef {Description | Element | string | number | false | null | undefined | Children} Child An Element is left as it is. */
/** @typedef {Child[]} Children */

const SVG = 'http://www.w3.org/2000/svg';

/** @type {WeakMap<Node, {key: unknown, props: Record<string, any>}>} */
const drawn = new WeakMap();

/**
 * Describes an element. Props are attributes, but for `on…` handlers, `style` (an object) and `key`, which
 * identifies an item of a list.
 * @param {string} selector a tag, and classes: `td.number`
 * @param {Record<string, any> | null} [props]
 * @param {Children} children
 * @returns {Description}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split('.');
  if (props?.class) classes.push(props.class);
  return {tag, props: {...props, class: classes.join(' ') || null}, children};
}

/**
 * Makes an element that its owner keeps.
 * @param {Description} description
 */
export function build({tag, props, children}) {
  const element = document.createElement(tag);
  setProps(element, {}, props);
  patch(element, children);
  return element;
}

/**
 * @param {Element} parent
 * @param {Children} children
 */
export function patch(parent, ...children) {
  const old = new Map([...parent.childNodes].map(node => [drawn.get(node)?.key, node]));
  /** @type {Node[]} */
  const wanted = [];
  /** @type {(child: Child, place: string) => void} */
  const visit = (child, place) => {
    if (Array.isArray(child)) {
      child.forEach((item, i) => visit(item, `${place}.${i}`));
    } else if (child instanceof Element) {
      wanted.push(child);
    } else if (child || child === 0) {
      const key = typeof child === 'object' ? `${child.tag} ${child.props.key ?? place}` : place;
      wanted.push(update(parent, old.get(key), child, key));
      old.delete(key);
    }
  };
  visit(children, '');
  arrange(parent, wanted);
}

/** @type {(parent: Element, node: Node | undefined, child: Description | string | number, key: string) => Node} */
function update(parent, node, child, key) {
  if (typeof child !== 'object') {
    node ??= document.createTextNode('');
    if (node.textContent !== String(child)) node.textContent = String(child);
    drawn.set(node, {key, props: {}});
    return node;
  }
  const svg = child.tag === 'svg' || parent.namespaceURI === SVG;
  const element = /** @type {HTMLElement} */ (node ?? (svg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag)));
  setProps(element, drawn.get(element)?.props ?? {}, child.props);
  drawn.set(element, {key, props: child.props});
  patch(element, child.children);
  return element;
}

/** @type {(element: HTMLElement, before: Record<string, any>, props: Record<string, any>) => void} */
function setProps(element, before, props) {
  for (const name in {...before, ...props}) {
    const value = props[name];
    if (name === 'key' || value === before[name]) continue;
    if (name.startsWith('on')) Object.assign(element, {[name]: value});
    else if (name === 'style') Object.assign(element.style, value); // the security policy forbids the attribute
    else if (value === null || value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? '' : value);
  }
}

/** @type {(parent: Element, wanted: Node[]) => void} */
function arrange(parent, wanted) {
  const kept = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node.parentNode === parent && node !== next && node.contains(document.activeElement)) {
      // To move it would take its focus, so those before it make way.
      while (node.previousSibling && next !== node) {
        const moved = /** @type {ChildNode} */ (next);
        next = moved.nextSibling;
        parent.append(moved);
      }
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
