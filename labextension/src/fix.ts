import { CodeCell } from '@jupyterlab/cells';
import { NotebookPanel } from '@jupyterlab/notebook';
import { OutputArea, OutputAreaModel } from '@jupyterlab/outputarea';
import { PanelLayout, Widget } from '@lumino/widgets';
import { button, element } from './dom';
import { KernelLink } from './link';

const TOOLTIP = 'Ask the model, with %llm_fix. Its code is not run.';
const FIX = { code: '%llm_fix', store_history: false, stop_on_error: false };

/** A button under the cell that `%llm_fix` would fix, which is the last one that failed. */
export class FixOffer {
  private _offer: Widget | null = null;
  private _answers = new WeakMap<CodeCell, OutputArea>();

  constructor(
    private _panel: NotebookPanel,
    private _link: KernelLink,
    private _openSidebar: () => void
  ) {
    _link.changed.connect(this._update, this);
    // A cell that is moved is made anew, without its button.
    _panel.model?.cells.changed.connect(this._update, this);
  }

  private _update(): void {
    const cell = this._panel.content.widgets.find(
      each => each.model?.id === this._link.fixable
    );
    if (cell && cell === this._offer?.parent) {
      return;
    }
    this._offer?.dispose();
    if (cell instanceof CodeCell) {
      const fix = async () => {
        press.disabled = true;
        await this._fix(cell).finally(() => (press.disabled = false));
      };
      const press = button('Explain and fix', TOOLTIP, fix, '');
      this._offer = new Widget({ node: element('div', 'jp-LLM-fix', press) });
      (cell.layout as PanelLayout).addWidget(this._offer);
    }
  }

  /** It needs no cell, so the notebook keeps nothing that Run All could stop at. */
  private async _fix(failed: CodeCell): Promise<void> {
    const kernel = this._panel.sessionContext.session?.kernel;
    if (!kernel) {
      return;
    }
    const answer = this._newAnswer(failed);
    answer.future = kernel.requestExecute(FIX, false);
    // A restart or a new run of the cell cancels it.
    const reply = await answer.future.done.catch(() => null);
    if (reply?.content.status === 'error' && !this._link.canChat) {
      this._openSidebar(); // It opens on a model to load.
    }
  }

  /** It takes the place of the cell's last answer, and goes when the error does. */
  private _newAnswer(failed: CodeCell): OutputArea {
    this._answers.get(failed)?.dispose();
    const answer = new OutputArea({
      model: new OutputAreaModel({ trusted: true }),
      rendermime: this._panel.content.rendermime
    });
    answer.addClass('jp-LLM-explanation');
    this._answers.set(failed, answer);
    (failed.layout as PanelLayout).addWidget(answer);
    failed.model.outputs.changed.connect(outputs => {
      if (!outputs.length) {
        answer.dispose();
      }
    }, answer);
    return answer;
  }
}
