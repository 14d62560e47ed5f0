import { Panel, Widget } from '@lumino/widgets';
import { button, element } from './dom';

/** Tabs that a keyboard and a screen reader can use. */
export class Tabs extends Panel {
  private _tabs: HTMLButtonElement[];
  private _current = 0;

  constructor(private _panes: Record<string, Widget>) {
    super();
    this.addClass('jp-LLM-tabs');
    this._tabs = Object.entries(_panes).map(([title, pane], place) => {
      const tab = button(title, '', () => this.select(place), '');
      tab.setAttribute('role', 'tab');
      pane.node.setAttribute('role', 'tabpanel');
      pane.node.setAttribute('aria-label', title);
      this.addWidget(pane);
      return tab;
    });
    const list = element('div', '', ...this._tabs);
    list.setAttribute('role', 'tablist');
    list.onkeydown = event => this._onKey(event);
    this.insertWidget(0, new Widget({ node: list }));
    this.select(0);
  }

  get current(): HTMLElement {
    return this._tabs[this._current];
  }

  select(chosen: number): void {
    this._current = chosen;
    Object.values(this._panes).forEach((pane, place) => {
      pane.setHidden(place !== chosen);
      this._tabs[place].setAttribute('aria-selected', String(place === chosen));
      this._tabs[place].tabIndex = place === chosen ? 0 : -1;
    });
  }

  private _onKey(event: KeyboardEvent): void {
    const count = this._tabs.length;
    const places: Record<string, number> = {
      ArrowRight: (this._current + 1) % count,
      ArrowLeft: (this._current + count - 1) % count,
      Home: 0,
      End: count - 1
    };
    if (event.key in places) {
      event.preventDefault();
      this.select(places[event.key]);
      this.current.focus();
    }
  }
}
