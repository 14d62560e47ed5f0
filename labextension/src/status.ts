import { Widget } from '@lumino/widgets';
import { ActiveNotebook } from './model';

/** Names the active notebook's models in the status bar. */
export class ModelStatus extends Widget {
  constructor(active: ActiveNotebook, onClick: () => void) {
    super({ tag: 'button' });
    this.addClass('jp-LLM-status');
    this.node.title = 'Open the language model panel';
    this.node.onclick = onClick;
    active.changed.connect(() => {
      const names = (active.link?.models ?? []).map(name =>
        name.split(/[/\\]/).pop()
      );
      this.node.textContent = `LLM: ${names.join(', ')}`;
    });
  }
}
