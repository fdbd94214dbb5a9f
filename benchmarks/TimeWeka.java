import weka.attributeSelection.BestFirst;
import weka.attributeSelection.CfsSubsetEval;
import weka.attributeSelection.InfoGainAttributeEval;
import weka.core.Instances;
import weka.core.converters.ConverterUtils.DataSource;

/** Arguments: JOB FILE.arff RUNS. Prints the least time in seconds, then the answer. */
public class TimeWeka {
    public static void main(String[] args) throws Exception {
        Instances data = DataSource.read(args[1]);
        data.setClassIndex(data.numAttributes() - 1);
        double least = Double.POSITIVE_INFINITY;
        double[] answer = null;
        for (int run = 0; run < Integer.parseInt(args[2]); run++) {
            long start = System.nanoTime();
            answer = args[0].equals("cfs") ? cfs(data) : infoGain(data);
            least = Math.min(least, (System.nanoTime() - start) / 1e9);
        }
        System.out.println(least);
        for (double value : answer) {
            System.out.println(value);
        }
    }

    static double[] infoGain(Instances data) throws Exception {
        InfoGainAttributeEval evaluator = new InfoGainAttributeEval();
        evaluator.buildEvaluator(data);
        double[] scores = new double[data.numAttributes() - 1];
        for (int column = 0; column < scores.length; column++) {
            scores[column] = evaluator.evaluateAttribute(column);
        }
        return scores;
    }

    static double[] cfs(Instances data) throws Exception {
        CfsSubsetEval evaluator = new CfsSubsetEval();
        evaluator.setLocallyPredictive(false);
        evaluator.buildEvaluator(data);
        return java.util.Arrays.stream(new BestFirst().search(evaluator, data))
                .asDoubleStream()
                .toArray();
    }
}
