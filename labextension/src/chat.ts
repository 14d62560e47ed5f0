import { NotebookPanel } from '@jupyterlab/notebook';
import { Panel, Widget } from '@lumino/widgets';
import { insertCells } from './cells';
import { Composer } from './composer';
import { button, element } from './dom';
import { KernelLink } from './link';

const HINT =
  'Ask about your data or your code. The model sees only what you type and attach.';

/** The kernel's conversation, with the box for the next message below it. */
export class ChatPane extends Panel {
  readonly composer: Composer;
  private _log = element('div', 'jp-LLM-log');
  private _turns = element('div');
  private _hint = element('p', 'llm-note', HINT);
  private _status = element('div');
  private _drawn = new WeakMap<Element, string>();
  private _retry: HTMLButtonElement;
  private _actions: HTMLElement;
  private _undo: HTMLElement;

  constructor(
    private _link: KernelLink,
    notebook: NotebookPanel
  ) {
    super();
    this.addClass('jp-LLM-chat');
    this.composer = new Composer(_link, notebook);
    const ask = async (want: string) => {
      const reply = await _link.request({ want });
      if (reply?.cells?.length) {
        await insertCells(notebook, reply.cells);
      } else {
        this.composer.focus();
      }
    };
    this._retry = button('Retry', 'Answer again', () => ask('retry'));
    this._actions = element(
      'div',
      'jp-LLM-actions',
      this._retry,
      button('To cells', 'Add it as %%llm cells', () => ask('cells')),
      button('New chat', 'Forget this conversation', () => ask('clear'))
    );
    this._undo = element(
      'div',
      'jp-LLM-actions',
      element('span', 'llm-note', 'The chat was cleared.'),
      button('Undo', 'Bring the last conversation back', () => ask('undo'))
    );
    this._turns.setAttribute('role', 'log');
    this._status.setAttribute('role', 'status');
    this._log.tabIndex = 0;
    this._log.append(this._turns, this._hint);
    const below = [this._actions, this._undo, this.composer.node];
    const parts = [this._log, this._status, ...below];
    this.addWidget(
      new Widget({ node: element('div', 'jp-LLM-talk', ...parts) })
    );
  }

  refresh(): void {
    const { chat, turns, canChat } = this._link;
    const log = this._log;
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
    const hasGrown = turns.length > this._turns.childElementCount;
    turns.forEach((html, place) => {
      const known = this._turns.children[place];
      this._draw(known ?? this._turns.appendChild(element('div')), html);
    });
    while (this._turns.childElementCount > turns.length) {
      this._turns.lastElementChild?.remove();
    }
    const hasTalked = !!this._turns.querySelector('article');
    this._turns.setAttribute('aria-busy', String(!!chat?.busy));
    this._draw(this._status, chat?.status ?? '');
    this._hint.hidden = hasTalked || !canChat;
    this._actions.hidden = !hasTalked;
    this._undo.hidden = !chat?.canUndo;
    this._retry.disabled = !chat?.canRetry;
    this.composer.update();
    // Somebody who has scrolled up is reading.
    if (isAtEnd || hasGrown) {
      log.scrollTop = log.scrollHeight;
    }
  }

  private _draw(node: Element, html: string): void {
    if (this._drawn.get(node) !== html) {
      this._drawn.set(node, html);
      node.innerHTML = html;
    }
  }
}
