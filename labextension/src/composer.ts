import { NotebookPanel } from '@jupyterlab/notebook';
import { IAttachment, errorOf, sourceOf } from './attachments';
import { button, element } from './dom';
import { KernelLink } from './link';

const [CELL, ERROR] = ['The active cell', 'Its error'];

/** The box that a message is written in, with its attachments. It keeps both until the kernel has taken them. */
export class Composer {
  readonly node: HTMLElement;
  private _attached: IAttachment[] = [];
  private _chips = element('div', 'jp-LLM-chips');
  private _input = element('textarea');
  private _attach = element('select');
  private _variables = element('optgroup');
  private _send: HTMLButtonElement;

  constructor(
    private _link: KernelLink,
    private _notebook: NotebookPanel
  ) {
    this._input.rows = 2;
    this._input.placeholder = 'Ask something';
    this._input.title = 'Enter sends, and Shift+Enter starts a new line';
    this._input.setAttribute('aria-label', 'Message');
    this._input.oninput = () => this._fitInput();
    this._input.onkeydown = event => this._onKey(event);
    this._variables.label = 'Variables';
    this._attach.setAttribute('aria-label', 'Attach');
    this._attach.append(
      ...[new Option('Attach…', ''), new Option(CELL), new Option(ERROR)],
      this._variables
    );
    this._attach.onchange = () => this._attachChosen();
    this._attach.onfocus = this._attach.onpointerdown = () => this.update();
    // One button, so that the focus stays on it as it changes.
    this._send = button('Send', '', () => this._act(), 'llm-button');
    const actions = element('div', '', this._attach, this._send);
    const parts = [this._chips, this._input, actions];
    this.node = element('div', 'jp-LLM-composer', ...parts);
  }

  focus(): void {
    this._input.focus();
  }

  update(): void {
    const { busy = false, variables = [] } = this._link.chat ?? {};
    const cell = this._notebook.content.activeCell;
    this._send.textContent = busy ? 'Stop' : 'Send';
    this._send.classList.toggle('mod-primary', !busy);
    this._send.disabled = this._input.readOnly;
    this._attach.options[1].disabled = !sourceOf(cell);
    this._attach.options[2].disabled = !errorOf(cell);
    const listed = Array.from(this._variables.children, it => it.textContent);
    if (listed.join() !== variables.join()) {
      this._variables.replaceChildren(...variables.map(it => new Option(it)));
    }
  }

  private _onKey(event: KeyboardEvent): void {
    if (event.key === 'Enter' && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      void this._submit();
    } else if (event.key === 'Escape' && this._link.chat?.busy) {
      this._act();
    }
  }

  private _act(): void {
    void (this._link.chat?.busy
      ? this._link.request({ want: 'stop' })
      : this._submit());
  }

  private async _submit(): Promise<void> {
    const [text, sent] = [this._input.value.trim(), this._attached];
    const isEmpty = !text && !sent.length;
    if (isEmpty || this._input.readOnly || this._link.chat?.busy) {
      return;
    }
    this._input.readOnly = true;
    const attached = sent.map(each => ({ ...each }));
    const reply = await this._link.request({ want: 'send', text, attached });
    this._input.readOnly = false;
    if (reply?.taken) {
      this._input.value = '';
      // A table stays, so that the next question about it is computed too.
      this._setAttached(
        this._attached.filter(it => it.table || !sent.includes(it))
      );
      this._fitInput();
    }
    this.update();
  }

  private async _attachChosen(): Promise<void> {
    const name = this._attach.value;
    const cell = this._notebook.content.activeCell;
    this._attach.value = '';
    let chosen = name === CELL ? sourceOf(cell) : errorOf(cell);
    if (name !== CELL && name !== ERROR) {
      const reply = await this._link.request<{ attachment: IAttachment }>({
        want: 'variable',
        name
      });
      chosen = reply?.attachment ?? null;
    }
    if (chosen) {
      const others = this._attached.filter(
        it => it.text !== chosen.text && it.table !== name
      );
      this._setAttached([...others, chosen]);
    }
    this.focus();
  }

  private _setAttached(attached: IAttachment[]): void {
    this._attached = attached;
    const chips = attached.map(each => {
      const remove = button('×', 'Remove', () => {
        this._setAttached(attached.filter(other => other !== each));
        this.focus();
      });
      remove.setAttribute('aria-label', `Remove ${each.label}`);
      const summary = element('summary', '', each.label);
      summary.title = 'Show what will be sent';
      const text = element('pre', '', each.text);
      return element('div', '', element('details', '', summary, text), remove);
    });
    this._chips.replaceChildren(...chips);
  }

  private _fitInput(): void {
    this._input.style.height = 'auto';
    this._input.style.height = `${this._input.scrollHeight}px`;
  }
}
