/** An element, whose text is never read as HTML. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = '',
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function button(
  label: string,
  tooltip: string,
  onClick: () => unknown,
  className = 'llm-link'
): HTMLButtonElement {
  const node = element('button', className, label);
  node.title = tooltip;
  node.onclick = onClick;
  return node;
}

/** Setting the same text again would make a screen reader repeat it. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) {
    node.textContent = text;
  }
}
